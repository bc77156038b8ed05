/* Records the commonest calls in `full`, `heap` and `events`: those that fast_path_way() lets
 * through, which are not timed, sampled, nested or made by the loader. It is what those modes cost.
 */
#pragma once

#include "preload/calls/heap_call.h"

/* `block` may be NULL, and is returned. */
void *fast_record_allocation(enum trace_call call, void *block, size_t size,
                             const struct walk_origin *origin);

/* Records a free, and then makes it. */
void fast_record_free(void *block, enum trace_call call);
