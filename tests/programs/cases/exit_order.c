/* Calls before the first constructor and after the last destructor are recorded. */
// plugin: liblate.so -DPLUGIN
// flags: -Wl,--no-as-needed -L. -llate
// scenario: by_return allocations=5 live_blocks=0
// scenario: by_quick_exit allocations=3 live_blocks=1
// scenario: while_threads_run allocations=5 live_blocks=0
// scenario: from_a_thread allocations=5 live_blocks=0
#include "case.h"

#ifdef PLUGIN
static void *held;

__attribute__((constructor)) static void start(void)
{
    held = mark();
}

/* This runs after the tracer's own. */
__attribute__((destructor)) static void end(void)
{
    free(held);
    run_in_thread(mark_once);
}
#else
static void allocate(void)
{
    free(mark());
}

__attribute__((used, section(".preinit_array"))) static void (*const first)(void) = allocate;

/* The C library flushes its streams last of all. */
static ssize_t write_last(void *cookie, const char *bytes, size_t size)
{
    (void)cookie, (void)bytes;
    allocate();
    return (ssize_t)size;
}

static void by_return(void)
{
    CHECK(!atexit(allocate));
    CHECK(fputc('x', fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_last})) == 'x');
}

static void by_quick_exit(void)
{
    CHECK(!at_quick_exit(allocate));
    quick_exit(0);
}

static void *churn(void *unused)
{
    for (;;)
        free(realloc(malloc(10), 100));
    return unused;
}

static void while_threads_run(void)
{
    pthread_t thread;
    for (int i = 0; i < 3; i++)
        CHECK(!pthread_create(&thread, NULL, churn, NULL));
    usleep(2000);
    by_return();
}

static void *exit_in_thread(void *unused)
{
    (void)unused;
    by_return();
    exit(0);
}

static void from_a_thread(void)
{
    run_in_thread(exit_in_thread);
}

RUN_SCENARIO(SCENARIO(by_return), SCENARIO(by_quick_exit), SCENARIO(while_threads_run),
             SCENARIO(from_a_thread))
#endif
