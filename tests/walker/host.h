/* The walker's host for tests: it can turn ids back into addresses. */
#pragma once

#include "preload/walker/walker.h"

uintptr_t host_address_of(uint32_t id);
enum frame_kind host_kind_of(uint32_t id);
uint32_t host_id_count(void);
size_t host_memory_used(void);

/* While set, the walker gets no more memory. */
void host_refuse_memory(bool refuse);

struct previous_stack {
    uint32_t depth;
    uint32_t ids[WALKER_MAX_DEPTH + 1];
};

/* The ids as a reader gets them: from the stack's id, or from the kept and the added ones. NULL if
 * the walk kept more than there were. */
const uint32_t *host_rebuild_stack(struct previous_stack *previous,
                                   const struct walked_stack *stack);
