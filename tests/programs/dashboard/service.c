/* Handles 100 requests for each line of stdin, and leaks in each. Every name that it chooses would
 * be markup if a page let it. */
#include <libtrace/events.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PAUSE_US = 300000 };

static void *volatile kept;

__attribute__((noinline)) static void load_settings(void)
{
    for (int i = 0; i < 10; i++)
        kept = malloc(5000);
}

__attribute__((noinline)) static void forget_session(void)
{
    kept = malloc(1000);
}

__attribute__((noinline)) static void format_reply(void)
{
    kept = malloc(3000);
    free(kept);
}

/* The test renames this in the program's symbol table. */
__attribute__((noinline)) void oddly_named(void)
{
    kept = malloc(777);
}

static void *handle_requests(void *unused)
{
    static int sessions;
    pthread_setname_np(pthread_self(), "<b>w\xff</b>");
    libtrace_event request = libtrace_register("</script><img src=x>");
    for (int i = 0; i < 100; i++) {
        libtrace_begin(request);
        format_reply();
        forget_session();
        libtrace_counter(libtrace_register("<i>sessions</i>"), ++sessions);
        libtrace_end(request);
    }
    return unused;
}

int main(void)
{
    load_settings();
    oddly_named();
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        usleep(PAUSE_US);
        pthread_t thread;
        pthread_create(&thread, NULL, handle_requests, NULL);
        pthread_join(thread, NULL);
        puts("done");
        fflush(stdout);
    }
    return 3;
}
