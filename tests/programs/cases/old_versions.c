/* A program that was linked long ago gets the functions that it asks for, and so does a new one. */
// expect: allocations=1
#include "case.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *module);

__typeof__(quick_exit) old_quick_exit;

#ifdef __x86_64__
__typeof__(posix_spawn) old_posix_spawn, old_posix_spawnp;
__typeof__(realpath) old_realpath;
__asm__(".symver old_posix_spawn, posix_spawn@GLIBC_2.2.5");
__asm__(".symver old_posix_spawnp, posix_spawnp@GLIBC_2.2.5");
__asm__(".symver old_realpath, realpath@GLIBC_2.2.5");
__asm__(".symver old_quick_exit, quick_exit@GLIBC_2.10");

/* Only the old ones give a file without "#!" to the shell. */
static void spawn_script(void)
{
    char path[] = "/tmp/libtrace-script-XXXXXX";
    int fd = mkstemp(path);
    CHECK(write(fd, "exit 0\n", 7) == 7 && !fchmod(fd, 0700) && !close(fd));
    char *arguments[] = {path, NULL};
    pid_t child;
    CHECK(!old_posix_spawn(&child, path, NULL, NULL, arguments, environ));
    check_exits_cleanly(child);
    CHECK(!old_posix_spawnp(&child, path, NULL, NULL, arguments, environ));
    check_exits_cleanly(child);
    CHECK(posix_spawn(&child, path, NULL, NULL, arguments, environ) == ENOEXEC);
    CHECK(posix_spawnp(&child, path, NULL, NULL, arguments, environ) == ENOEXEC);
    CHECK(!unlink(path));
}
#else
__asm__(".symver old_quick_exit, quick_exit@GLIBC_2.17");
#endif

static void say(void *text)
{
    dprintf(STDOUT_FILENO, "%s\n", (const char *)text);
}

static void end_the_new_way(void)
{
    __cxa_thread_atexit_impl(say, "the new quick_exit runs no destructor", &environ);
    quick_exit(0);
}

int main(void)
{
#ifdef __x86_64__
    spawn_script();
    CHECK(!old_realpath("/", NULL) && errno == EINVAL && realpath("/", NULL));
    __typeof__(realpath) *by_name = dlsym(RTLD_DEFAULT, "realpath");
    CHECK(by_name("/", NULL));
#endif
    printf("%d\n", dlsym(RTLD_DEFAULT, "pidfd_spawnp") != NULL);
    CHECK(!fflush(stdout));
    run_in_child(end_the_new_way);
    free(mark());
    __cxa_thread_atexit_impl(say, "the old one does", &environ);
    old_quick_exit(0);
}
