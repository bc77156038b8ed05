#include "preload/walker/walker.h"

#include "preload/walker/chain.h"
#include "preload/walker/libunwind.h"
#include "preload/walker/recent.h"
#include "ringbuf/system/invariant.h"

enum {
    /* Only a thread that walks often repays the memory for recent stacks. */
    WALKS_BEFORE_RECENT = 1024,
    /* One walked stack in so many becomes a recent one, on average. Frequent stacks soon get their
     * turn, and the rare ones cost little. */
    WALKS_PER_ADDITION = 8,
    /* An id costs the host memory for good, so it is for stacks that do come back. */
    FINDS_BEFORE_ID = 4,
};

struct walker {
    uint32_t generation;
    uint32_t walks_until_addition;
    struct recent *recent;
    const uint32_t *previous_ids;
    uint32_t previous_depth;
    bool previous_is_chain;
    struct stack_memory memory;
    struct chain chain;
    uint32_t random;

    /* Made on first use. The two lists take turns, so that the previous result stays intact. */
    uint32_t *spare_ids[2];
    void **libunwind_scratch;

    struct unwinder unwinder;
};

static uint32_t process_depth_limit;
static atomic_bool libunwind_is_chosen;

/* Changes whenever remembered stacks become void. */
static _Atomic uint32_t generation;

void walker_start_process(uint32_t depth_limit)
{
    process_depth_limit = depth_limit;
    stack_memory_start_process();
    sites_start_process();
    recent_start_process();
}

void walker_use_libunwind(backtrace_function *unw_backtrace)
{
    libunwind_use(unw_backtrace);
    atomic_store(&libunwind_is_chosen, true);
    atomic_fetch_add(&generation, 1);
}

uint32_t walker_exact_frame_id(uintptr_t address)
{
    return sites_interrupted(address).id;
}

void walker_forget_code(uintptr_t start, uintptr_t end)
{
    sites_forget(start, end);
    atomic_fetch_add(&generation, 1);
}

struct walker *walker_create(void)
{
    struct walker *walker = walker_host_memory(sizeof *walker);
    if (!walker || !chain_init(&walker->chain, process_depth_limit))
        return NULL;
    walker->unwinder.memory = &walker->memory;
    return walker;
}

static void forget_stacks(struct walker *walker)
{
    chain_forget(&walker->chain);
    if (walker->recent)
        recent_forget(walker->recent);
}

void walker_adopt(struct walker *walker, size_t stack_size)
{
    stack_memory_init(&walker->memory, stack_size);
    forget_stacks(walker);
    walker->walks_until_addition = WALKS_BEFORE_RECENT;
    walker->previous_depth = 0;
    walker->previous_is_chain = false;
}

/* Makes `ids` the result. The previous result must still be intact. */
static inline struct walked_stack compare_with_previous(struct walker *walker, const uint32_t *ids,
                                                        uint32_t depth)
{
    uint32_t shorter = depth < walker->previous_depth ? depth : walker->previous_depth;
    uint32_t kept = ids_common_prefix(ids, walker->previous_ids, shorter);
    walker->previous_ids = ids;
    walker->previous_depth = depth;
    walker->previous_is_chain = false;
    return (struct walked_stack){.ids = ids, .depth = depth, .kept = kept};
}

static struct walked_stack out_of_memory(struct walker *walker)
{
    static const uint32_t only_marker[1 + ID_PADDING] = {WALKER_ID_CUT};
    walker->previous_depth = 0;
    return compare_with_previous(walker, only_marker, 1);
}

/* Room for a result, other than where the previous one is. NULL without memory. */
static uint32_t *spare_ids(struct walker *walker)
{
    uint32_t **ids = &walker->spare_ids[walker->previous_ids == walker->spare_ids[0]];
    if (!*ids)
        *ids = walker_host_memory((process_depth_limit + 1 + ID_PADDING) * sizeof **ids);
    return *ids;
}

static __attribute__((noinline)) struct walked_stack walk_with_libunwind(struct walker *walker,
                                                                         uintptr_t origin_pc)
{
    if (!walker->libunwind_scratch)
        walker->libunwind_scratch = walker_host_memory(libunwind_scratch_size(process_depth_limit));
    uint32_t *ids = spare_ids(walker);
    if (!ids || !walker->libunwind_scratch)
        return out_of_memory(walker);
    uint32_t depth = libunwind_walk(&walker->unwinder, port_code_address(origin_pc),
                                    process_depth_limit, walker->libunwind_scratch, ids);
    return compare_with_previous(walker, ids, depth);
}

/* The result for a stack that is deeper than the limit. */
static __attribute__((noinline)) struct walked_stack innermost_of_chain(struct walker *walker)
{
    const struct chain *chain = &walker->chain;
    uint32_t *ids = spare_ids(walker);
    if (!ids)
        return out_of_memory(walker);
    uint32_t count = chain->count < chain->depth_limit ? chain->count : chain->depth_limit;
    ids[0] = WALKER_ID_CUT;
    ids_copy(ids + 1, chain->ids + 1 + chain->count - count, count);
    if (walker->previous_is_chain)
        walker->previous_depth = 0; /* it has just been overwritten */
    return compare_with_previous(walker, ids, count + 1);
}

/* The result is the chain's own list, whose entry 0 is there to take the marker. */
static struct walked_stack whole_chain(struct walker *walker, uint32_t kept_frames)
{
    struct chain *chain = &walker->chain;
    uint32_t markers = chain->end == CHAIN_BROKEN;
    chain->ids[0] = WALKER_ID_NO_UNWIND;
    struct walked_stack stack = {.ids = chain->ids + 1 - markers,
                                 .depth = chain->count + markers,
                                 .kept = kept_frames > 0 ? kept_frames + markers : 0};
    if (!walker->previous_is_chain)
        stack = compare_with_previous(walker, stack.ids, stack.depth);
    walker->previous_ids = stack.ids;
    walker->previous_depth = stack.depth;
    walker->previous_is_chain = true;
    return stack;
}

static __attribute__((noinline)) void add_to_recent(struct walker *walker, const uint32_t *ids,
                                                    uint32_t depth)
{
    /* At random, or a program's loop might always offer the same stack. */
    walker->random = walker->random * 1664525 + 1013904223;
    walker->walks_until_addition = 1 + (walker->random >> 16) % (2 * WALKS_PER_ADDITION);
    if (!walker->recent)
        walker->recent = recent_create();
    if (walker->recent)
        recent_add(walker->recent, &walker->memory, &walker->chain, ids, depth);
}

static __attribute__((noinline)) struct walked_stack walk(struct walker *walker,
                                                          const struct walk_origin *origin,
                                                          uint32_t current_generation,
                                                          bool may_become_recent)
{
    stack_memory_begin_walk(&walker->memory, origin->sp);
    if (walker->generation != current_generation) {
        /* The generation then stays behind for good, so other walks need no test for libunwind. */
        if (atomic_load(&libunwind_is_chosen))
            return walk_with_libunwind(walker, origin->pc);
        walker->generation = current_generation;
        forget_stacks(walker);
    }

    struct chain *chain = &walker->chain;
    uint32_t kept_frames = chain_update(chain, &walker->unwinder, origin);
    struct walked_stack stack = chain->count > chain->depth_limit || chain->end == CHAIN_OPEN
                                    ? innermost_of_chain(walker)
                                    : whole_chain(walker, kept_frames);
    INVARIANT(stack.kept <= stack.depth && stack.depth <= process_depth_limit + 1);
    if (may_become_recent && --walker->walks_until_addition == 0)
        add_to_recent(walker, stack.ids, stack.depth);
    return stack;
}

static inline struct walked_stack whole_stack(const struct recent_stack *found)
{
    return (struct walked_stack){
        .ids = recent_ids(found), .depth = found->depth, .stack_id = found->stack_id};
}

static __attribute__((noinline)) struct walked_stack found_without_id(struct walker *walker,
                                                                      struct recent_stack *found)
{
    if (++found->times_found == FINDS_BEFORE_ID)
        found->stack_id = walker_host_stack_id(recent_ids(found), found->depth);
    return found->stack_id ? whole_stack(found)
                           : compare_with_previous(walker, recent_ids(found), found->depth);
}

struct walked_stack walker_walk(struct walker *walker, const struct walk_origin *origin)
{
    /* Acquire: see the sites that were forgotten, or the library that was loaded. */
    uint32_t current_generation = atomic_load_explicit(&generation, memory_order_acquire);
    const struct recent_stack *found = NULL;
    if (walker->recent && walker->generation == current_generation)
        found = recent_find(walker->recent, &walker->memory, origin);
    if (!found)
        return walk(walker, origin, current_generation, true);
    if (!found->stack_id)
        return found_without_id(walker, (struct recent_stack *)found);
    return whole_stack(found);
}

struct walked_stack walker_walk_frames(struct walker *walker, const struct walk_origin *origin,
                                       const struct frame **innermost)
{
    struct walked_stack stack = walk(walker, origin, atomic_load(&generation), false);
    *innermost = libunwind_is_chosen ? NULL : &walker->chain.frames[walker->chain.count];
    return stack;
}
