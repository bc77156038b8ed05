/* Walks with libunwind, which is loaded only on request. */
#pragma once

#include "preload/walker/host.h"
#include "preload/walker/sites.h"

/* Returns NULL, or why the library cannot be used. */
const char *libunwind_load(void);

/* The size of the room that a walk needs. */
size_t libunwind_scratch_size(uint32_t depth_limit);

/* Writes at most `depth_limit` ids and a marker, outermost first, and returns how many. */
uint32_t libunwind_walk(struct unwinder *unwinder, uintptr_t origin_pc, uint32_t depth_limit,
                        void **scratch, uint32_t *ids);
