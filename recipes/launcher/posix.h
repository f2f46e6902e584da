// What the launcher asks of a POSIX system.

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <unistd.h>

static const char COMPILER[] = "/libexec/ponyc";

#if defined(__APPLE__)
#include <mach-o/dyld.h>
static bool find_self(char *path) { return _NSGetExecutablePath(path, &(uint32_t){PATH_MAX}) == 0; }
#elif defined(__FreeBSD__)
#include <sys/types.h>
#include <sys/sysctl.h>
static bool find_self(char *path) {
  const int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PATHNAME, -1};
  return sysctl(name, 4, path, &(size_t){PATH_MAX}, NULL, 0) == 0;
}
#else
static bool find_self(char *path) { return strcpy(path, "/proc/self/exe"); }
#endif

static char self[PATH_MAX];

// The folder above bin/, wherever the link that started the launcher stands.
static const char *bundle_root(void) {
  char *path = find_self(self) ? realpath(self, NULL) : NULL;
  if (!path)
    fail("the launcher's own path", strerror(errno));
  for (int level = 0; level < 2; level++) {
    char *slash = strrchr(path, '/');
    if (!slash)
      fail(path, "the launcher is not in a bundle's bin folder");
    *slash = '\0';
  }
  return path;
}

// An ELF file's e_machine, 0 for any other file, or -1 if it cannot be opened.
static int machine_of(const char *path) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return -1;
  unsigned char header[20];
  bool is_elf = read(file, header, sizeof header) == sizeof header && !memcmp(header, "\177ELF", 4);
  close(file);
  return is_elf ? header[18] | header[19] << 8 : 0;
}

// Multilib hosts keep 32-bit files of the same names, which ponyc cannot link.
static bool host_has(const char *pattern) {
  glob_t paths;
  if (glob(pattern, GLOB_NOSORT, NULL, &paths) != 0)
    return false;
  bool found = false;
  for (size_t i = 0; i < paths.gl_pathc && !found; i++) {
    int machine = machine_of(paths.gl_pathv[i]);
    found = machine == 0 || (machine > 0 && machine == machine_of(self));
  }
  globfree(&paths);
  return found;
}

static int start(char **command) {
  execv(command[0], command);
  fail(command[0], strerror(errno));
}
