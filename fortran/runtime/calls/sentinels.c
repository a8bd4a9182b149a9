/* MPI knows MPI_IN_PLACE, MPI_STATUS_IGNORE and their kin by their addresses. They lie in COMMON blocks, of which each
   library that uses MPI has a copy, and MPI's Fortran library keeps to the copy that it saw when it was first opened.
   That may be its own, an earlier load's or another package's. So this load's references are pointed at the same one. */
#define _GNU_SOURCE
#include "abi.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

/* Any routine of MPI's Fortran library would do. A profiler or a stub defines only the names without the `p`. */
extern char pmpi_init_[] __attribute__((weak));

typedef struct {
  char *base;
  const ElfW(Rela) *first, *end;
  const ElfW(Sym) *symbols;
  const char *names;
  char *protected, *protected_end; /* the pages that the loader has made read-only */
} object;

typedef struct {
  object mpi;
  void *handle;
  int has_met_self;
} search;

static object describe(const struct dl_phdr_info *info) {
  object found = {(char *)info->dlpi_addr};
  size_t bytes = 0, page = sysconf(_SC_PAGESIZE);
  for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++) {
    size_t start = info->dlpi_addr + part->p_vaddr;
    if (part->p_type == PT_GNU_RELRO)
      found.protected = (char *)(start & -page), found.protected_end = (char *)((start + part->p_memsz) & -page);
    if (part->p_type != PT_DYNAMIC) continue;
    for (const ElfW(Dyn) *entry = (void *)start; entry->d_tag != DT_NULL; entry++) {
      void *address = (void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < info->dlpi_addr ? info->dlpi_addr : 0));
      if (entry->d_tag == DT_RELA) found.first = address;
      if (entry->d_tag == DT_RELASZ) bytes = entry->d_un.d_val;
      if (entry->d_tag == DT_SYMTAB) found.symbols = address;
      if (entry->d_tag == DT_STRTAB) found.names = address;
    }
  }
  found.end = found.first + bytes / sizeof *found.first;
  return found;
}

static int holds(const struct dl_phdr_info *info, const void *address) {
  for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++)
    if (part->p_type == PT_LOAD && (size_t)address - info->dlpi_addr - part->p_vaddr < part->p_memsz) return 1;
  return 0;
}

/* The name of the variable of MPI's that a relocation refers to, or NULL. build/flags.py exports the COMMON blocks. */
static const char *sentinel(const object *in, const ElfW(Rela) *relocation) {
  static const char *const prefixes[] = {FORTLANE_MPI_BLOCKS, "mpir_f08_", "__mpi_f08_link_constants_", NULL};
  const ElfW(Sym) *symbol = &in->symbols[ELF64_R_SYM(relocation->r_info)];
  const char *name = in->names + symbol->st_name;
  for (int i = 0; prefixes[i] && ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT; i++)
    if (!strncasecmp(name, prefixes[i], strlen(prefixes[i]))) return name;
  return NULL;
}

static char **slot(const object *in, const ElfW(Rela) *relocation) { return (char **)(in->base + relocation->r_offset); }

/* A library that was linked with -Bsymbolic has no relocation, and uses its own copy. */
static char *address_in_mpi(const search *state, const char *wanted) {
  for (const ElfW(Rela) *relocation = state->mpi.first; relocation < state->mpi.end; relocation++) {
    const char *name = sentinel(&state->mpi, relocation);
    if (name && !strcmp(name, wanted)) return *slot(&state->mpi, relocation) - relocation->r_addend;
  }
  return dlsym(state->handle, wanted);
}

static int find_mpi(struct dl_phdr_info *info, size_t size, void *state) {
  if (!holds(info, pmpi_init_)) return 0;
  ((search *)state)->mpi = describe(info);
  return 1;
}

/* The libraries after this one are those that were opened for it, such as those of LINK. */
static int rebind(struct dl_phdr_info *info, size_t size, void *data) {
  search *state = data;
  if (!(state->has_met_self |= holds(info, rebind))) return 0;
  object user = describe(info);
  for (const ElfW(Rela) *relocation = user.first; relocation < user.end; relocation++) {
    const char *name = sentinel(&user, relocation);
    char *address = name ? address_in_mpi(state, name) : NULL;
    if (!address || *slot(&user, relocation) == address + relocation->r_addend) continue;
    mprotect(user.protected, user.protected_end - user.protected, PROT_READ | PROT_WRITE);
    *slot(&user, relocation) = address + relocation->r_addend;
    mprotect(user.protected, user.protected_end - user.protected, PROT_READ);
  }
  return 0;
}

__attribute__((constructor)) static void share_sentinels(void) {
  Dl_info library;
  if (!pmpi_init_ || !dladdr(pmpi_init_, &library)) return;
  search state = {.handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD)};
  if (state.handle && dl_iterate_phdr(find_mpi, &state)) dl_iterate_phdr(rebind, &state);
}
