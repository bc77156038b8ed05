#include "preload/state/lanes.h"

#include <errno.h>

#include "preload/state/process.h"
#include "preload/system/memory.h"
#include "ringbuf/system/syscall.h"

enum { LANES_TRIED = 4, ALIGNMENT_BITS = 6, CHANGE_COUNT_BITS = 22 };

static _Atomic(struct lane *) all_lanes;
static _Atomic(struct lane *) next_to_inspect;

/* A stack's top lane, with a count of changes so that a stale exchange fails. */
static _Atomic uint64_t pool;

void lanes_start_process(void)
{
    all_lanes = NULL;
    next_to_inspect = NULL;
    pool = 0;
}

static struct lane *top_of(uint64_t stack)
{
    return (struct lane *)(uintptr_t)(stack >> CHANGE_COUNT_BITS << ALIGNMENT_BITS);
}

static uint64_t with_top(uint64_t stack, const struct lane *lane)
{
    uint64_t changes = (stack + 1) & ((1 << CHANGE_COUNT_BITS) - 1);
    return (uint64_t)(uintptr_t)lane >> ALIGNMENT_BITS << CHANGE_COUNT_BITS | changes;
}

static void push(struct lane *lane)
{
    /* The pool keeps its count of changes in the bits that an address does not need. */
    INVARIANT(top_of(with_top(0, lane)) == lane);
    uint64_t stack = pool;
    do
        lane->next_in_pool = top_of(stack);
    while (!atomic_compare_exchange_weak(&pool, &stack, with_top(stack, lane)));
}

static struct lane *pop(void)
{
    uint64_t stack = pool;
    while (top_of(stack) && !atomic_compare_exchange_weak(
                                &pool, &stack, with_top(stack, top_of(stack)->next_in_pool))) {
    }
    return top_of(stack);
}

static bool thread_is_gone(int32_t tid)
{
    return SYSCALL(tgkill, process->pid, tid, 0) == -ESRCH;
}

static struct lane *take_from_pool(void)
{
    struct lane *in_use[LANES_TRIED];
    size_t tried = 0;
    struct lane *lane = NULL;
    while (tried < LANES_TRIED && (lane = pop()) && lane->last_tid &&
           !thread_is_gone(lane->last_tid)) {
        in_use[tried++] = lane;
        lane = NULL;
    }
    while (tried > 0)
        push(in_use[--tried]);
    return lane;
}

/* A thread that first allocates after its destructors have run never gives its lane back. */
static struct lane *take_abandoned(void)
{
    struct lane *lane = next_to_inspect ? next_to_inspect : all_lanes;
    for (size_t tried = 0; lane && tried < 2; tried++, lane = lane->next) {
        next_to_inspect = lane->next;
        int32_t tid = lane->tid;
        if (tid && thread_is_gone(tid) && atomic_compare_exchange_strong(&lane->tid, &tid, 0))
            return lane;
    }
    return NULL;
}

struct lane *lane_create(void)
{
    /* Once the ring's tables are full, every call would try again. */
    static _Atomic uint64_t exhausted_generation;
    if (exhausted_generation == process_generation)
        return NULL;

    struct lane *lane = private_memory(sizeof *lane);
    if (lane && (lane->walker = walker_create()) && ring_lane_init(&lane->writer, &process->ring))
        return lane;
    exhausted_generation = process_generation;
    return NULL;
}

struct lane *lane_take(void)
{
    struct lane *lane = take_from_pool();
    if (!lane)
        lane = take_abandoned();
    if (!lane && (lane = lane_create())) {
        lane->next = all_lanes;
        while (!atomic_compare_exchange_weak(&all_lanes, &lane->next, lane)) {
        }
    }
    return lane;
}

void lane_give_back(struct lane *lane, int32_t tid)
{
    lane->origin.argument = NULL; /* a scan takes it for a root */
    lane->tid = 0;
    lane->last_tid = tid;
    push(lane);
}

uintptr_t lanes_list(void)
{
    return (uintptr_t)&all_lanes;
}

struct lane *lane_of_thread(int32_t tid)
{
    struct lane *lane = all_lanes;
    while (lane && lane->tid != tid)
        lane = lane->next;
    return lane;
}
