/* A program to record. It makes known allocations, and then does what its argument says. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SMALL = 77, LARGE = 123456 };

static void *volatile kept;
static volatile sig_atomic_t interrupts;
static volatile sig_atomic_t terminated;

static __attribute__((noinline)) void churn(long pairs)
{
    for (long i = 0; i < pairs; i++)
        free(malloc(SMALL));
}

static __attribute__((noinline)) void keep_large_block(void)
{
    kept = malloc(LARGE); /* the large block */
}

static void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

static void count_signal(int number)
{
    if (number == SIGINT)
        interrupts++;
    else
        terminated = 1;
}

/* Acknowledges each SIGINT, and exits with their number at SIGTERM. */
static int count_interrupts(void)
{
    sigset_t both;
    sigset_t none;
    sigemptyset(&both);
    sigaddset(&both, SIGINT);
    sigaddset(&both, SIGTERM);
    sigprocmask(SIG_BLOCK, &both, &none);
    signal(SIGINT, count_signal);
    signal(SIGTERM, count_signal);
    say("ready");
    while (!terminated) {
        sigsuspend(&none);
        say("signalled");
    }
    return interrupts;
}

static void wait_for_input(void)
{
    say("ready");
    getchar();
    churn(1000000);
    say("done");
}

int main(int argc, char **argv)
{
    const char *action = argc > 1 ? argv[1] : "";
    churn(1000);
    keep_large_block();
    if (strcmp(action, "crash") == 0)
        raise(SIGSEGV);
    if (strcmp(action, "interrupts") == 0)
        return count_interrupts();
    if (strcmp(action, "wait") == 0 || (strcmp(action, "daemon") == 0 && fork() == 0))
        wait_for_input();
    if (strcmp(action, "churn") == 0)
        churn(300000);
    return 0;
}
