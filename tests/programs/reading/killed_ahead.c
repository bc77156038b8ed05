/* A child gets far ahead of the recorder, its parent's parent, and is killed while that catches up.
 * The parent then exits, at which the recorder looks at every process that it takes to be running.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { EARLY_CALLS = 400000, LATE_CALLS = 1000, LATE_BYTES = 7744 };

static void churn(int calls, size_t size)
{
    for (int i = 0; i < calls; i++)
        free(malloc(size));
}

static long cpu_us(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &used))
        abort();
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

static void wait_until_busy(pid_t pid)
{
    for (long before = cpu_us(pid); cpu_us(pid) < before + 2000;)
        usleep(100);
}

int main(void)
{
    pid_t recorder = getppid();
    if (fork() != 0)
        return wait(NULL) < 0;
    usleep(100000);
    kill(recorder, SIGSTOP);
    churn(EARLY_CALLS, 1);
    kill(recorder, SIGCONT);
    wait_until_busy(recorder);
    churn(LATE_CALLS, LATE_BYTES);
    raise(SIGKILL);
}
