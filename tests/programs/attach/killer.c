/* Preloaded into tracereader, kills it before its Nth step in another process: each ptrace request
 * and each write to memory, which begins with lseek. N is in KILL_AT. */
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static void count_step(void)
{
    static atomic_long steps;
    const char *last = getenv("KILL_AT");
    if (last && ++steps == strtol(last, NULL, 10))
        kill(getpid(), SIGKILL);
}

long ptrace(int request, pid_t pid, void *address, void *data)
{
    count_step();
    return ((__typeof__(ptrace) *)dlsym(RTLD_NEXT, "ptrace"))(request, pid, address, data);
}

off_t lseek(int fd, off_t offset, int whence)
{
    count_step();
    return ((__typeof__(lseek) *)dlsym(RTLD_NEXT, "lseek"))(fd, offset, whence);
}
