/* For each number on stdin, runs that many threads one after another, and then says "done". Each
 * frees a block of 50 bytes, and leaves a page and a block of 1,000 bytes, which a 0 releases.
 * Every second one is called "even", and every tenth ends within its span. The first also begins a
 * span in a task, which the 0 ends. A negative number makes that many spans and no threads. */
#define _GNU_SOURCE
#include <libtrace/events.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { MOST_THREADS = 100000, PAGE = 4096 };

static void *blocks[MOST_THREADS], *pages[MOST_THREADS];
static long started, released;
static libtrace_event connection, session;
static libtrace_task task;

static void in_task(void (*mark)(libtrace_event))
{
    libtrace_task_switch(task);
    mark(session);
    libtrace_task_switch(0);
}

static void *work(void *unused)
{
    if (started % 2 == 0)
        pthread_setname_np(pthread_self(), "even");
    if (started == 0)
        in_task(libtrace_begin);
    libtrace_begin(connection);
    free(malloc(50));
    pages[started] = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    blocks[started] = malloc(1000);
    if (started % 10)
        libtrace_end(connection);
    return unused;
}

static void release(void)
{
    in_task(libtrace_end);
    for (; released < started; released++) {
        free(blocks[released]);
        munmap(pages[released], PAGE);
    }
}

int main(void)
{
    connection = libtrace_register("connection");
    session = libtrace_register("session");
    task = libtrace_task_mint();
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        long count = strtol(line, NULL, 10);
        if (!count)
            release();
        for (; count < 0; count++) {
            LIBTRACE_SCOPE(connection);
        }
        for (; count > 0 && started < MOST_THREADS; count--, started++) {
            pthread_t thread;
            if (pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL))
                return EXIT_FAILURE;
        }
        puts("done");
        fflush(stdout);
    }
    return 0;
}
