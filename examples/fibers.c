/* A small fiber scheduler that reports its tasks. One of its promises is never kept.
 *
 *     tracereader tasks -- examples/fibers
 *     tracereader report --by span -- examples/fibers
 */
#include <libtrace/events.h>
#include <stdbool.h>
#include <stdlib.h>
#include <ucontext.h>

enum { MOST_FIBERS = 8, STACK_SIZE = 64 << 10, DISK_DELAY_US = 2000 };

struct promise {
    libtrace_task task;
    bool kept;
};

struct fiber {
    libtrace_task task;
    void (*body)(void);
    const struct promise *awaited;
    bool done;
    ucontext_t context;
    char stack[STACK_SIZE];
};

static struct fiber fibers[MOST_FIBERS];
static int fiber_count;
static struct fiber *running;
static ucontext_t scheduler;

static void promise_init(struct promise *promise, const char *label)
{
    *promise = (struct promise){.task = libtrace_task_mint()};
    libtrace_task_create(promise->task, LIBTRACE_KIND_PROMISE, label);
}

static void keep(struct promise *promise)
{
    promise->kept = true;
    libtrace_task_resolve(promise->task);
}

static void await(const struct promise *promise)
{
    if (!promise->kept) {
        libtrace_task_wait(promise->task);
        running->awaited = promise;
        swapcontext(&running->context, &scheduler);
    }
    libtrace_task_read(promise->task, LIBTRACE_CURRENT_TASK);
}

static void run_body(void)
{
    running->body();
    running->done = true;
    libtrace_task_resolve(running->task);
}

static void spawn(const char *label, void (*body)(void))
{
    struct fiber *fiber = &fibers[fiber_count++];
    fiber->task = libtrace_task_mint();
    fiber->body = body;
    libtrace_task_create(fiber->task, LIBTRACE_KIND_TASK, label);
    libtrace_task_should_resolve(fiber->task);

    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = sizeof fiber->stack};
    fiber->context.uc_link = &scheduler;
    makecontext(&fiber->context, run_body, 0);
}

/* Returns whether any fiber could run. */
static bool run_ready_fibers(void)
{
    bool ran = false;
    for (int i = 0; i < fiber_count; i++) {
        running = &fibers[i];
        if (running->done || (running->awaited && !running->awaited->kept))
            continue;
        libtrace_task_switch(running->task);
        swapcontext(&scheduler, &running->context);
        libtrace_task_switch(LIBTRACE_NO_TASK);
        ran = true;
    }
    return ran;
}

/* The program that runs on it. */

static struct promise disk, reply;
static libtrace_event request, parse;
static char *cached_page;

static void serve_page(void)
{
    LIBTRACE_SCOPE(request);
    libtrace_begin(parse);
    char *headers = malloc(4000);
    libtrace_end(parse);
    await(&disk);
    cached_page = malloc(100000);
    free(headers);
}

static void serve_query(void)
{
    LIBTRACE_SCOPE(request);
    char *query = malloc(500);
    promise_init(&reply, "database reply");
    libtrace_label("query sent");
    await(&reply);
    free(query);
}

static void accept_requests(void)
{
    promise_init(&disk, "disk read");
    spawn("GET /page", serve_page);
    spawn("GET /query", serve_query);
}

int main(void)
{
    request = libtrace_register("request");
    parse = libtrace_register("parse");
    spawn("server", accept_requests);
    while (run_ready_fibers())
        continue;

    libtrace_scheduler_sleep("waiting for the disk");
    usleep(DISK_DELAY_US);
    libtrace_scheduler_wake();
    keep(&disk);
    while (run_ready_fibers())
        continue;
    return cached_page ? EXIT_SUCCESS : EXIT_FAILURE;
}
