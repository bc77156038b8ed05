/* A service that does what each line of its input says, and otherwise rests. */
#include <libtrace/events.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *volatile kept;

__attribute__((noinline)) static void forget_session(void)
{
    kept = malloc(65536); /* the leak */
}

__attribute__((noinline)) static void handle_login(void)
{
    for (int i = 0; i < 48; i++)
        forget_session();
}

__attribute__((noinline)) static void handle_retry(void)
{
    for (int i = 0; i < 16; i++)
        forget_session();
}

__attribute__((noinline)) static void churn_buffers(int count)
{
    for (int i = 0; i < count; i++)
        free(kept = malloc(32));
}

/* The test renames this symbol. */
__attribute__((noinline)) static void *oddly_named(void *unused)
{
    pthread_setname_np(pthread_self(), "\033[2J<b>\033]0;x\a");
    kept = malloc(5000);
    return unused;
}

static void start_up(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, oddly_named, NULL);
    pthread_join(thread, NULL);

    libtrace_task task = libtrace_task_mint();
    libtrace_task_create(task, LIBTRACE_KIND_TASK, "acceptor");
    libtrace_event loading = libtrace_register("loading");
    libtrace_begin(loading);
    churn_buffers(1000);
    libtrace_end(loading);
}

static void obey(const char *command)
{
    if (strcmp(command, "leak") == 0) {
        handle_login();
        handle_retry();
    } else if (strcmp(command, "flood") == 0) {
        churn_buffers(300000);
    } else if (strcmp(command, "wait") == 0) {
        pause();
    }
    printf("did \033[2J%s\n", command);
}

int main(int argc, char **argv)
{
    start_up();
    for (int i = 1; i < argc; i++)
        obey(argv[i]);
    for (char line[64]; fflush(stdout) == 0 && scanf("%63s", line) == 1;)
        obey(line);
    return 0;
}
