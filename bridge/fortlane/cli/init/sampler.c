/* A sampling profiler that is preloaded into each process of a user's command. It needs no privileges.
   Into the folder FORTLANE_SAMPLES, it writes the process's loaded files and then a call stack for each tick. */
#define _GNU_SOURCE
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static char stacks[4200], files[4200];
static timer_t timer;
static pid_t owner;

/* The file is opened each time, since a program may close descriptors that it does not know, and reuse them. */
static void sample(int signal) {
    int saved = errno, out = open(stacks, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    void *frames[DEPTH + 2] = {0};
    backtrace(frames, DEPTH + 2); /* The first two are this handler and the kernel's return from it. */
    if (out >= 0 && write(out, frames + 2, DEPTH * sizeof *frames)) close(out);
    errno = saved;
}

static int list(struct dl_phdr_info *file, size_t size, void *out) {
    char program[4096] = {0};
    const char *name = *file->dlpi_name || readlink("/proc/self/exe", program, 4095) < 0 ? file->dlpi_name : program;
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && part->p_flags & PF_X)
            fprintf(out, "%lu %lu %lu %s%c", file->dlpi_addr, part->p_vaddr, part->p_memsz, name, 0);
    return 0;
}

/* It runs again at the end, for the libraries that have been opened since. */
__attribute__((destructor)) static void list_files(void) {
    FILE *out = getpid() == owner ? fopen(files, "a") : NULL;
    if (out) dl_iterate_phdr(list, out), fclose(out);
}

__attribute__((constructor)) static void start(void) {
    const char *folder = getenv("FORTLANE_SAMPLES");
    struct timespec now;
    void *frame;
    if (!folder) return;
    clock_gettime(CLOCK_REALTIME, &now); /* A process keeps its number across exec. */
    snprintf(stacks, sizeof stacks, "%s/%d-%ld.stacks", folder, owner = getpid(), now.tv_nsec);
    snprintf(files, sizeof files, "%s/%d-%ld.files", folder, owner, now.tv_nsec);
    list_files();
    backtrace(&frame, 1); /* The first call loads the unwinder, which a handler must not do. */
    /* Unlike that of setitimer, this timer ends at exec, so it cannot kill a program that has no handler. */
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF};
    struct itimerspec period = {{0, PERIOD_NS}, {0, PERIOD_NS}};
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = sample, .sa_flags = SA_RESTART}, NULL);
    if (!timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer)) timer_settime(timer, 0, &period, NULL);
}
