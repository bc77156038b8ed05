/* Uses the heap at random, as its input says. It answers each line, "VERB SEED", with its pid:
 *
 *     work   two threads in turn allocate, resize and free the blocks of one table
 *     fork   a child does the same, also to the blocks that it inherited, and exits
 */
#include <libtrace/events.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef CALLS
#define CALLS 600
#endif

enum { SLOTS = 300 };

static void *slots[SLOTS];
static void *volatile sink;
static unsigned seed;

/* Small sizes are as likely as large ones. */
static size_t any_size(void)
{
    size_t most = (size_t)16 << rand_r(&seed) % 12;
    return 1 + rand_r(&seed) % most;
}

static __attribute__((noinline)) void keep_for_good(void)
{
    sink = malloc(any_size());
}

static __attribute__((noinline)) void use_briefly(void)
{
    sink = calloc(1, any_size());
    free(sink);
}

static __attribute__((noinline)) void change_slot(void **slot, int how)
{
    if (how != 0)
        free(*slot);
    *slot = how == 0 ? realloc(*slot, any_size()) : how == 1 ? malloc(any_size()) : NULL;
}

static void *make_calls(void *name)
{
    pthread_setname_np(pthread_self(), name);
#ifndef WITHOUT_SPANS
    LIBTRACE_SCOPE(libtrace_register("calls"));
#endif
    for (int i = 0; i < CALLS; i++) {
        int choice = rand_r(&seed) % 20;
        if (choice == 0)
            keep_for_good();
        else if (choice < 5)
            use_briefly();
        else
            change_slot(&slots[rand_r(&seed) % SLOTS], choice % 3);
    }
    return NULL;
}

static void work(void)
{
    pthread_t helper;
    make_calls("first");
    if (pthread_create(&helper, NULL, make_calls, "helper") || pthread_join(helper, NULL))
        abort();
}

static void work_in_child(void)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        work();
        _exit(0);
    }
    if (waitpid(child, &status, 0) != child || status)
        abort();
}

int main(void)
{
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        seed = strtoul(line + strcspn(line, " "), NULL, 10);
        if (strncmp(line, "work", 4) == 0)
            work();
        else if (strncmp(line, "fork", 4) == 0)
            work_in_child();
        printf("%d\n", getpid());
        fflush(stdout);
    }
    return 0;
}
