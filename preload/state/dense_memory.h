/* Private memory that grows with the program's heap and stacks, and all of which gets used. The
 * ring's header counts it as the tracer's, so that it is left out of the program's RSS. */
#pragma once

#include <stddef.h>

#include "ringbuf/format/layout.h"

void dense_memory_start_process(void);

/* As private_memory(). After one failure it is not tried again, since every call would. */
void *dense_memory(size_t size);
bool dense_memory_has_failed(void);

/* Frees the whole pages within the range. They can still be read, and are then zero, unless they
 * are the ring's. */
void dense_memory_give_back(void *start, size_t size);

/* Whether the ring's tables can spare room for stacks and rows. Frames and lanes come first. */
bool tables_have_spare_room(void);

/* As ring_table_add(), if they can. This too is not tried again after a failure. */
ring_ref spare_table_entry(size_t size, size_t alignment);
