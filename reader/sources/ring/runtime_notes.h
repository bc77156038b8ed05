/* Says what keeps a process's Python, JavaScript or Java functions out of its stacks. */
#pragma once

#include "reader/model/trace.h"
#include "ringbuf/format/layout.h"

/* `*noted` starts as 0, and makes it cheap to repeat. */
void note_runtimes(struct trace *trace, const struct ring_header *header, uint32_t *noted);
