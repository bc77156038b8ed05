/* A preload library that compares the walker's stack with libunwind's on every allocation, and
 * prints the counts on standard error at exit. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/walker/host.h"

enum { DEPTH_LIMIT = 256, OWN_FRAMES = 8, MAX_REPORTS = 5 };

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

static int (*unw_backtrace)(void **addresses, int capacity);
static atomic_ulong compared, mismatches, frames;

static __thread struct {
    bool busy;
    struct walker *walker;
    struct previous_stack previous;
    const uint32_t *ids;
    uint32_t depth;
    void *expected[OWN_FRAMES + DEPTH_LIMIT + 1];
} thread;

static bool equals_expected(void **expected, uint32_t count)
{
    uint32_t shown = count < DEPTH_LIMIT ? count : DEPTH_LIMIT;
    bool cut = count > shown;
    if (thread.depth != shown + cut || (cut && thread.ids[0] != WALKER_ID_CUT))
        return false;
    for (uint32_t i = 0; i < shown; i++)
        if (host_address_of(thread.ids[thread.depth - 1 - i]) != (uintptr_t)expected[i])
            return false;
    return true;
}

static void report(void **expected, uint32_t count)
{
    fprintf(stderr, "%18s %18s\n", "walker", "libunwind");
    for (uint32_t i = 0; i < count || i < thread.depth; i++) {
        uintptr_t ours = i < thread.depth ? host_address_of(thread.ids[thread.depth - 1 - i]) : 0;
        fprintf(stderr, "%18p %18p\n", (void *)ours, i < count ? expected[i] : NULL);
    }
}

static void compare(const struct walk_origin *origin)
{
    if (!unw_backtrace || thread.busy)
        return;
    thread.busy = true;
    if (!thread.walker) {
        thread.walker = walker_create();
        walker_adopt(thread.walker, 0);
    }
    struct walked_stack stack = walker_walk(thread.walker, origin);
    thread.ids = host_rebuild_stack(&thread.previous, &stack);
    thread.depth = thread.ids ? stack.depth : 0;

    void **expected = thread.expected;
    uint32_t count = unw_backtrace(expected, sizeof thread.expected / sizeof *expected);
    for (; count > 0 && (uintptr_t)*expected != origin->pc; count--)
        expected++;
    if (!equals_expected(expected, count) && mismatches++ < MAX_REPORTS)
        report(expected, count);
    compared++;
    frames += stack.depth;
    thread.busy = false;
}

#define EXPORT __attribute__((visibility("default")))

EXPORT void *malloc(size_t size)
{
    compare(&WALK_ORIGIN());
    return __libc_malloc(size);
}

EXPORT void *calloc(size_t nmemb, size_t size)
{
    compare(&WALK_ORIGIN());
    return __libc_calloc(nmemb, size);
}

EXPORT void *realloc(void *ptr, size_t size)
{
    compare(&WALK_ORIGIN());
    return __libc_realloc(ptr, size);
}

static __attribute__((constructor)) void start(void)
{
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        fprintf(stderr, "oracle: %s\n", dlerror());
        abort();
    }
    walker_start_process(DEPTH_LIMIT);
    unw_backtrace = (int (*)(void **, int))dlsym(library, "unw_backtrace");
}

static __attribute__((destructor)) void finish(void)
{
    fprintf(stderr, "oracle: compared=%lu mismatches=%lu frames=%lu addresses=%u memory=%zu\n",
            compared, mismatches, frames, host_id_count(), host_memory_used());
}
