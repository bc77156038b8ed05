/* Recognises a whole stack that the thread has had recently, without walking it.
 *
 * The origin selects a node. Where several stacks share an origin, that node is a fork, which names
 * the innermost slot in which they differ; the word in that slot selects the next node. The search
 * only proposes a stack, and the stack's checks decide. So links need no keys, and may collide. */
#pragma once

#include "preload/walker/chain.h"

enum { RECENT_LINK_BITS = 12, RECENT_ARENA_WORDS = 24 << 10 };

struct recent_stack {
    struct walk_origin origin;
    uintptr_t fp_mask; /* 0 if the origin's FP does not matter */
    uint32_t stack_id; /* the host's, once it has one */
    uint32_t times_found;
    uint32_t depth, last_check;
    struct check checks[]; /* and then the ids */
};

/* Leads to a stack, or, if `slot` is set, to a fork with that stack as one of those below it. */
struct recent_link {
    int32_t slot;   /* in words from the top of the thread's stack, so negative */
    uint16_t stack; /* in words from the arena's start; 0 in an empty link */
    uint16_t fork;  /* tells this fork's links from those of others */
};

struct recent {
    struct recent_link links[1 << RECENT_LINK_BITS];
    uint32_t used_words;
    uint16_t last_fork;
    uintptr_t arena[RECENT_ARENA_WORDS];
};

/* NULL without memory, or if many threads already have one. */
struct recent *recent_create(void);

void recent_start_process(void);
void recent_forget(struct recent *recent);

/* Adds the stack that the chain has just walked, and its ids, if that is possible.
 * The ids of stacks found earlier may be overwritten. */
void recent_add(struct recent *recent, const struct stack_memory *memory, const struct chain *chain,
                const uint32_t *ids, uint32_t depth);

static inline const uint32_t *recent_ids(const struct recent_stack *stack)
{
    return (const uint32_t *)&stack->checks[stack->last_check + 1];
}

static inline size_t recent_first_link(const struct walk_origin *origin)
{
    uint64_t key = origin->pc ^ (uint64_t)origin->sp << 20;
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_LINK_BITS);
}

/* Each fork waits for the last, so this is kept short: code addresses differ in their low bits. */
static inline size_t recent_next_link(struct recent_link fork, uintptr_t word)
{
    return (word + fork.fork) % (1 << RECENT_LINK_BITS);
}

static inline const uintptr_t *recent_top(const struct stack_memory *memory)
{
    return (const uintptr_t *)(memory->low + memory->size);
}

static inline const struct recent_stack *recent_stack_of(const struct recent *recent,
                                                         struct recent_link link)
{
    return (const struct recent_stack *)&recent->arena[link.stack];
}

static inline bool recent_has_origin(const struct recent_stack *stack,
                                     const struct walk_origin *origin)
{
    return ((stack->origin.pc ^ origin->pc) | (stack->origin.sp ^ origin->sp) |
            ((stack->origin.fp ^ origin->fp) & stack->fp_mask)) == 0;
}

/* The calling thread's stack, or NULL. */
static inline const struct recent_stack *recent_find(const struct recent *recent,
                                                     const struct stack_memory *memory,
                                                     const struct walk_origin *origin)
{
    struct recent_link link = recent->links[recent_first_link(origin)];
    /* Each fork is further out than the last, so the search ends, and reads only live frames. */
    for (uintptr_t inner = origin->sp; link.slot != 0;) {
        const uintptr_t *slot = &recent_top(memory)[link.slot];
        if ((uintptr_t)slot < inner)
            return NULL;
        inner = (uintptr_t)(slot + 1);
        link = recent->links[recent_next_link(link, *slot)];
    }
    const struct recent_stack *stack = recent_stack_of(recent, link);
    if (!recent_has_origin(stack, origin) ||
        first_failing_check(&stack->checks[stack->last_check]) != stack->checks)
        return NULL;
    return stack;
}
