#include "tests/walker/probe.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include "preload/walker/ports/port.h"

enum { NESTING = 2 };

struct view {
    struct walker *walker;
    struct walked_stack stack;
    struct previous_stack previous;

    uintptr_t origin_pc;
    uint32_t true_depth;
    uintptr_t true_addresses[WALKER_MAX_DEPTH + 1];
    bool interrupted[WALKER_MAX_DEPTH + 1];
};

static uint32_t limit;
static atomic_ulong count;

/* A handler that interrupts a probe takes the next view. */
static __thread struct view *views;
static __thread volatile unsigned level;

void probe_start(uint32_t depth_limit)
{
    limit = depth_limit;
    walker_start_process(depth_limit);
    probe_start_thread(0);
}

void probe_start_thread(size_t stack_size)
{
    views = calloc(NESTING, sizeof *views);
    REQUIRE(views);
    for (int i = 0; i < NESTING; i++) {
        views[i].walker = walker_create();
        REQUIRE(views[i].walker);
        walker_adopt(views[i].walker, stack_size);
    }
}

static void walk(struct view *view, const struct walk_origin *origin)
{
    struct walked_stack stack = walker_walk(view->walker, origin);
    REQUIRE(stack.depth <= limit + 1);
    view->stack = stack;
    view->stack.ids = host_rebuild_stack(&view->previous, &stack);
    REQUIRE(view->stack.ids);
    for (uint32_t i = 0; i < stack.depth; i++)
        REQUIRE(view->stack.ids[i] == stack.ids[i]);
    count++;
}

static _Unwind_Reason_Code add_true_frame(struct _Unwind_Context *context, void *argument)
{
    struct view *view = argument;
    int interrupted = 0;
    uintptr_t pc = port_code_address(_Unwind_GetIPInfo(context, &interrupted));
    if (pc == 0 || view->true_depth > limit)
        return _URC_END_OF_STACK;
    if (view->true_depth > 0 || pc == view->origin_pc) {
        view->interrupted[view->true_depth] = interrupted;
        view->true_addresses[view->true_depth++] = pc;
    }
    return _URC_NO_REASON;
}

static bool is_true(const struct view *view, uint32_t marker)
{
    uint32_t frames = view->true_depth > limit ? limit : view->true_depth;
    if (view->true_depth > limit)
        marker = WALKER_ID_CUT;
    if (view->stack.depth != frames + (marker != 0) || (marker && view->stack.ids[0] != marker))
        return false;
    for (uint32_t i = 0; i < frames; i++) {
        uint32_t id = view->stack.ids[view->stack.depth - 1 - i];
        if (host_address_of(id) != view->true_addresses[i] ||
            (view->interrupted[i] && host_kind_of(id) != FRAME_EXACT))
            return false;
    }
    return true;
}

static void print_both(const struct view *view)
{
    for (uint32_t i = view->stack.depth; i-- > 0;)
        fprintf(stderr, "walker %#lx kind %d\n", host_address_of(view->stack.ids[i]),
                host_kind_of(view->stack.ids[i]));
    for (uint32_t i = 0; i < view->true_depth; i++)
        fprintf(stderr, "libgcc %#lx\n", view->true_addresses[i]);
}

static void walk_and_compare(const struct walk_origin *origin, uint32_t marker)
{
    struct view *view = &views[level++];
    walk(view, origin);
    view->origin_pc = port_code_address(origin->pc);
    view->true_depth = 0;
    _Unwind_Backtrace(add_true_frame, view);
    if (!is_true(view, marker))
        print_both(view);
    REQUIRE(is_true(view, marker));
    level--;
}

KEEP void probe(void)
{
    walk_and_compare(&WALK_ORIGIN(), 0);
}

KEEP void probe_broken(void)
{
    walk_and_compare(&WALK_ORIGIN(), WALKER_ID_NO_UNWIND);
}

KEEP void probe_unchecked(void)
{
    walk(&views[level++], &WALK_ORIGIN());
    level--;
}

struct walked_stack probe_latest(void)
{
    return views[0].stack;
}

unsigned long probe_count(void)
{
    return count;
}

void run_on_fiber(void (*function)(void), void *stack, size_t size)
{
    ucontext_t home;
    ucontext_t fiber;
    REQUIRE(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    fiber.uc_link = &home;
    makecontext(&fiber, function, 0);
    REQUIRE(swapcontext(&home, &fiber) == 0);
}

char *map_guarded(size_t size)
{
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED && mprotect(pages + page, size, PROT_READ | PROT_WRITE) == 0);
    return pages + page;
}
