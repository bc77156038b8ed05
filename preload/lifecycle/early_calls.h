/* Calls that come before the shim can record, from IFUNC resolvers: see loader/relocation.h. They
 * are kept until the process starts, and then recorded without their stacks. */
#pragma once

#include "preload/state/lanes.h"

/* `old_block` was released and `block` acquired. Either may be NULL. Returns `block`. */
void *early_calls_add(enum trace_call call, const void *old_block, void *block, size_t size);

/* For a call that cannot be kept. */
void early_calls_lose_one(void);

/* Before a realloc, which may leave the same block as the one before. */
void early_calls_begin_resize(void);

void early_calls_record(struct lane *lane);
