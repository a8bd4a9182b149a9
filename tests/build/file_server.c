/* Preloaded, this makes the folder SERVER_FOLDER behave as one on NFS does.
   Its time stamps are SERVER_AHEAD seconds ahead, it has no locks if SERVER_NO_LOCKS is set,
   and a file that is removed while it is mapped stays there under the name .nfsXXXX. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int is_served(int folder, const char *name, char *path) {
  char given[PATH_MAX];
  if (*name == '/' || folder == AT_FDCWD) snprintf(given, sizeof given, "%s", name);
  else snprintf(given, sizeof given, "/proc/self/fd/%d%s%s", folder, *name ? "/" : "", name);
  if (*name ? !realpath(given, path) : readlink(given, memset(path, 0, PATH_MAX), PATH_MAX - 1) < 0) return 0;
  return !strncmp(path, getenv("SERVER_FOLDER"), strlen(getenv("SERVER_FOLDER")));
}

static int skewed(int result, int folder, const char *name, struct stat64 *status) {
  char path[PATH_MAX];
  if (!result && is_served(folder, name, path))
    status->st_mtime += atoi(getenv("SERVER_AHEAD")), status->st_ctime += atoi(getenv("SERVER_AHEAD"));
  return result;
}

int stat64(const char *name, struct stat64 *status) { return skewed(REAL(stat64)(name, status), AT_FDCWD, name, status); }
int fstat64(int file, struct stat64 *status) { return skewed(REAL(fstat64)(file, status), file, "", status); }

int flock(int file, int operation) {
  char path[PATH_MAX];
  if (getenv("SERVER_NO_LOCKS") && is_served(file, "", path)) return errno = ENOLCK, -1;
  return REAL(flock)(file, operation);
}

static int is_mapped(const char *path) {
  char line[PATH_MAX + 128];
  int found = 0;
  FILE *maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps)) found |= strstr(line, path) != NULL;
  fclose(maps);
  return found;
}

int unlinkat(int folder, const char *name, int flags) {
  char path[PATH_MAX], kept[PATH_MAX];
  if (flags || !is_served(folder, name, path) || !is_mapped(path)) return REAL(unlinkat)(folder, name, flags);
  snprintf(kept, sizeof kept, "%.*s/.nfs%08lx", (int)(strrchr(path, '/') - path), path, random());
  return rename(path, kept);
}

int unlink(const char *name) { return unlinkat(AT_FDCWD, name, 0); }
