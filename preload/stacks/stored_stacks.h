/* Stores each distinct stack once in the ring's tables, where events and the ledger refer to it.
 * Stacks are told apart by a 64-bit hash. Lock-free. */
#pragma once

#include "preload/state/lanes.h"

void stored_stacks_start_process(void);
uint32_t stored_stack_count(void);

/* For the result of each of the lane's walks that has no id yet, in order. 0 without room. */
ring_ref store_walked_stack(struct stack_hashes *hashes, const struct walked_stack *stack);
