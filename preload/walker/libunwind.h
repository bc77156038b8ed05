/* Walks with libunwind, which is loaded only on request. */
#pragma once

#include "preload/walker/host.h"
#include "preload/walker/sites.h"

void libunwind_use(backtrace_function *function);

/* The size of the room that a walk needs. */
size_t libunwind_scratch_size(uint32_t depth_limit);

/* Writes at most `depth_limit` ids and a marker, outermost first, and returns how many. */
uint32_t libunwind_walk(struct unwinder *unwinder, uintptr_t origin_pc, uint32_t depth_limit,
                        void **scratch, uint32_t *ids);
