/* Table entries that are stored once, however often they are asked for. Lock-free, so threads that
 * race may still get two copies. */
#pragma once

#include <limits.h>
#include <stddef.h>

#include "preload/system/text.h"
#include "ringbuf/format/layout.h"

void shared_entries_start_process(void);

/* The entry that starts with these `size` bytes, a multiple of 4, or 0 if there is no room for it.
 * A new one has `spare` zeroed bytes after them, and sets `*is_new` unless that is NULL. */
ring_ref shared_entry(const void *bytes, size_t size, size_t spare, bool *is_new);

/* Room for a path or name, of which a hook's stack has too little. Without memory, `bytes` is NULL.
 * It must be given back. */
struct text borrow_text(void);
void give_back_text(const struct text *text);

/* The struct ring_text that equals a borrowed text, or 0. */
ring_ref shared_text(const struct text *text);
