#include "preload/walker/walker.h"

#include "preload/walker/chain.h"
#include "preload/walker/libunwind.h"

struct walker {
    uint32_t generation;
    struct stack_memory memory;
    struct walked_stack previous;
    bool previous_is_chain;
    struct chain chain;

    /* Made on first use. */
    uint32_t *copied_ids; /* the result, where it is not simply the chain's ids */
    uint32_t *libunwind_ids;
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
}

const char *walker_use_libunwind(void)
{
    const char *problem = libunwind_load();
    if (!problem) {
        atomic_store(&libunwind_is_chosen, true);
        atomic_fetch_add(&generation, 1);
    }
    return problem;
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

void walker_adopt(struct walker *walker, size_t stack_size)
{
    stack_memory_init(&walker->memory, stack_size);
    chain_forget(&walker->chain);
    walker->previous.depth = 0;
    walker->previous_is_chain = false;
}

static uint32_t shared_with_previous(const struct walker *walker, const uint32_t *ids,
                                     uint32_t depth)
{
    uint32_t most = depth < walker->previous.depth ? depth : walker->previous.depth;
    uint32_t count = 0;
    while (count < most && ids[count] == walker->previous.ids[count])
        count++;
    return count;
}

static uint32_t *allocate_ids(void)
{
    return walker_host_memory((process_depth_limit + 1) * sizeof(uint32_t));
}

static struct walked_stack only_marker(struct walker *walker)
{
    static const uint32_t marker = WALKER_ID_CUT;
    walker->previous_is_chain = false;
    return walker->previous = (struct walked_stack){&marker, 1, 0};
}

/* The previous result must not be in the chain, which has changed since. */
static struct walked_stack copy_result(struct walker *walker, uint32_t first, const uint32_t *rest,
                                       uint32_t depth)
{
    if (!walker->copied_ids && !(walker->copied_ids = allocate_ids()))
        return only_marker(walker);
    uint32_t *ids = walker->copied_ids;
    uint32_t most = walker->previous.ids == ids ? walker->previous.depth : 0;
    uint32_t kept = most > 0 && ids[0] == first;
    while (kept > 0 && kept < most && kept < depth && ids[kept] == rest[kept - 1])
        kept++;
    ids[0] = first;
    for (uint32_t i = kept > 0 ? kept : 1; i < depth; i++)
        ids[i] = rest[i - 1];
    walker->previous_is_chain = false;
    return walker->previous = (struct walked_stack){ids, depth, kept};
}

static __attribute__((noinline)) struct walked_stack walk_with_libunwind(struct walker *walker,
                                                                         uintptr_t origin_pc)
{
    if (!walker->libunwind_ids)
        walker->libunwind_ids = allocate_ids();
    if (!walker->libunwind_scratch)
        walker->libunwind_scratch = walker_host_memory(libunwind_scratch_size(process_depth_limit));
    uint32_t *ids = walker->libunwind_ids;
    if (!ids || !walker->libunwind_scratch)
        return only_marker(walker);
    uint32_t depth = libunwind_walk(&walker->unwinder, port_code_address(origin_pc),
                                    process_depth_limit, walker->libunwind_scratch, ids);
    return depth ? copy_result(walker, ids[0], ids + 1, depth) : only_marker(walker);
}

static struct walked_stack walk_with_chain(struct walker *walker, const struct walk_origin *origin)
{
    struct chain *chain = &walker->chain;
    uint32_t kept = chain_update(chain, &walker->unwinder, origin);
    if (chain->count > chain->depth_limit || chain->end == CHAIN_OPEN) {
        uint32_t shown = chain->count < chain->depth_limit ? chain->count : chain->depth_limit;
        return copy_result(walker, WALKER_ID_CUT, chain->ids + 1 + chain->count - shown, shown + 1);
    }
    uint32_t markers = chain->end == CHAIN_BROKEN;
    chain->ids[0] = WALKER_ID_NO_UNWIND;
    struct walked_stack stack = {chain->ids + 1 - markers, chain->count + markers, 0};
    if (!walker->previous_is_chain)
        stack.kept = shared_with_previous(walker, stack.ids, stack.depth);
    else if (kept > 0)
        stack.kept = kept + markers;
    walker->previous_is_chain = true;
    return walker->previous = stack;
}

struct walked_stack walker_walk(struct walker *walker, const struct walk_origin *origin)
{
    stack_memory_begin_walk(&walker->memory, origin->sp);
    /* Acquire: see the sites that were forgotten, or the library that was loaded. */
    uint32_t current = atomic_load_explicit(&generation, memory_order_acquire);
    if (__builtin_expect(walker->generation != current, 0)) {
        if (atomic_load(&libunwind_is_chosen))
            return walk_with_libunwind(walker, origin->pc);
        walker->generation = current;
        chain_forget(&walker->chain);
    }
    return walk_with_chain(walker, origin);
}
