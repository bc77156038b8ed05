/* Spans, tasks and arenas whose figures are known. The first argument chooses which. */
#include <libtrace/events.h>
#include <pthread.h>
#include <stdlib.h>

static libtrace_event request, parse;
static void *volatile kept;

static void recurse(int depth)
{
    LIBTRACE_SCOPE(parse);
    free(malloc(10));
    if (depth > 1)
        recurse(depth - 1);
}

static void requests(void)
{
    for (size_t i = 1; i <= 4; i++) {
        libtrace_begin(request);
        void *reply = realloc(malloc(100), 1000 * i);
        recurse(3);
        kept = malloc(7);
        libtrace_end(request);
        free(reply);
    }
    kept = malloc(55);
}

static void *finish_elsewhere(void *task)
{
    free(malloc(1));
    libtrace_task_switch((uintptr_t)task);
    free(malloc(200));
    libtrace_end(request);
    libtrace_task_fail(LIBTRACE_CURRENT_TASK, "no \x1b[2Jroute");
    return NULL;
}

static void migration(void)
{
    libtrace_task task = libtrace_task_mint();
    libtrace_task_create(task, LIBTRACE_KIND_TASK, "mover");
    libtrace_task_should_resolve(task);
    libtrace_task_switch(task);
    libtrace_begin(request);
    free(malloc(30));
    libtrace_task_switch(LIBTRACE_NO_TASK);
    pthread_t thread;
    pthread_create(&thread, NULL, finish_elsewhere, (void *)(uintptr_t)task);
    pthread_join(thread, NULL);
}

static void arena(void)
{
    libtrace_event nodes = libtrace_register("nodes");
    char *memory = kept = malloc(4096);
    for (size_t i = 0; i < 10; i++)
        libtrace_heap_alloc(nodes, memory + 100 * i, 100); /* at the peak */
    libtrace_heap_free(nodes, memory);
    libtrace_heap_reset(nodes);
    libtrace_heap_alloc(nodes, memory, 24); /* left over */
    libtrace_heap_alloc(libtrace_register("other"), memory, 5);
}

static void roomy_arena(void)
{
    kept = malloc(1 << 20); /* most of which is never touched */
    libtrace_heap_alloc(libtrace_register("nodes"), kept, 1000);
}

static void pairs(void)
{
    LIBTRACE_SCOPE(request);
    for (int i = 0; i < 500000; i++) {
        libtrace_begin(parse);
        libtrace_end(parse);
    }
}

int main(int argc, char **argv)
{
    request = libtrace_register("request");
    parse = libtrace_register("parse");
    const char *which = argc > 1 ? argv[1] : "";
    if (strcmp(which, "requests") == 0)
        requests();
    else if (strcmp(which, "migration") == 0)
        migration();
    else if (strcmp(which, "arena") == 0)
        arena();
    else if (strcmp(which, "roomy") == 0)
        roomy_arena();
    else
        pairs();
    return 0;
}
