#include "preload/walker/recent.h"

#include "ringbuf/system/invariant.h"

enum {
    WORD = sizeof(uintptr_t),
    /* The arena starts with a stack of zeroes for the empty links. No origin matches it. */
    EMPTY_STACK_WORDS = sizeof(struct recent_stack) / WORD,
    /* Bounds the memory of a process with very many busy threads. */
    MAX_INSTANCES = 32,
    /* Odd, and far from any simple fraction of the table's size. */
    FORK_STRIDE = 40503,
};

static atomic_uint instance_count;

void recent_start_process(void)
{
    atomic_store(&instance_count, 0);
}

struct recent *recent_create(void)
{
    if (atomic_load(&instance_count) >= MAX_INSTANCES)
        return NULL;
    struct recent *recent = walker_host_memory(sizeof *recent);
    if (recent) {
        atomic_fetch_add(&instance_count, 1);
        recent->used_words = EMPTY_STACK_WORDS;
    }
    return recent;
}

void recent_forget(struct recent *recent)
{
    if (recent->used_words == EMPTY_STACK_WORDS)
        return;
    for (size_t i = 0; i < 1 << RECENT_LINK_BITS; i++)
        recent->links[i] = (struct recent_link){0};
    recent->used_words = EMPTY_STACK_WORDS;
}

/* Copies the stack into the arena. A full arena starts over, since links may lead anywhere in it.
 */
static struct recent_link store(struct recent *recent, const struct chain *chain,
                                const uint32_t *ids, uint32_t depth)
{
    const struct frame *innermost = &chain->frames[chain->count];
    size_t size = sizeof(struct recent_stack) +
                  (innermost->callers.last_check + 1) * sizeof(struct check) +
                  (depth + ID_PADDING) * sizeof(uint32_t);
    size_t words = (size + WORD - 1) / WORD;
    if (recent->used_words + words > RECENT_ARENA_WORDS)
        recent_forget(recent);
    struct recent_link link = {.stack = recent->used_words};
    recent->used_words += words;
    INVARIANT(recent->used_words <= RECENT_ARENA_WORDS); /* the deepest stack fits an empty arena */

    struct recent_stack *stack = (struct recent_stack *)recent_stack_of(recent, link);
    stack->origin = (struct walk_origin){innermost->pc, innermost->sp, innermost->fp};
    stack->fp_mask = innermost->callers.need_fp ? UINTPTR_MAX : 0;
    stack->stack_id = stack->times_found = 0;
    stack->depth = depth;
    stack->last_check = innermost->callers.last_check;
    for (uint32_t i = 0; i <= stack->last_check; i++)
        stack->checks[i] = chain->checks[i];
    ids_copy((uint32_t *)recent_ids(stack), ids, depth);
    return link;
}

/* Follows the links as recent_find() would for the thread's present stack, which is `added`'s.
 * Where they lead to another stack of the same origin, it puts in a fork at the slot that tells the
 * two apart. Whatever else is in the way is dropped. */
static void insert(struct recent *recent, const struct stack_memory *memory,
                   struct recent_link added)
{
    const struct walk_origin *origin = &recent_stack_of(recent, added)->origin;
    struct recent_link *link = &recent->links[recent_first_link(origin)];
    for (uintptr_t inner = origin->sp;;) {
        const struct recent_stack *other = recent_stack_of(recent, *link);
        if (!recent_has_origin(other, origin))
            break;
        const struct check *difference = first_failing_check(&other->checks[other->last_check]);
        if (difference == other->checks || (uintptr_t)difference->slot < inner)
            break;

        int32_t slot = (int32_t)(difference->slot - recent_top(memory));
        if (slot < link->slot) {
            struct recent_link below = *link;
            recent->last_fork += FORK_STRIDE;
            struct recent_link fork = {slot, below.stack, recent->last_fork};
            recent->links[recent_next_link(fork, difference->expected)] = below;
            *link = fork;
        }
        const uintptr_t *fork_slot = &recent_top(memory)[link->slot];
        if ((uintptr_t)fork_slot < inner) /* a link that collided */
            break;
        inner = (uintptr_t)(fork_slot + 1);
        link = &recent->links[recent_next_link(*link, *fork_slot)];
    }
    *link = added;
}

void recent_add(struct recent *recent, const struct stack_memory *memory, const struct chain *chain,
                const uint32_t *ids, uint32_t depth)
{
    const struct frame *innermost = &chain->frames[chain->count];
    /* A stack with a check that always fails could never be recognised. */
    if (chain->count > 0 && !innermost->callers.off_stack &&
        stack_memory_is_known(memory, innermost->sp) &&
        first_failing_check(&chain->checks[innermost->callers.last_check]) == chain->checks)
        insert(recent, memory, store(recent, chain, ids, depth));
}
