/* Keeps the guide of ringbuf/format/guide.h up to date. It all works from zeroed state, and is
 * lock-free. */
#pragma once

#include <pthread.h>

#include "ringbuf/format/guide.h"

extern __attribute__((visibility("hidden"))) struct guide guide;

/* After the allocator has mapped a range, and before anybody unmaps one. */
void guide_add_allocator_range(uintptr_t start, size_t size);
void guide_remove_allocator_range(uintptr_t start, size_t size);

/* The record for a thread, which is added if it is new. NULL without memory. */
struct guide_thread *guide_thread_of(pthread_t thread);

/* The same, but NULL if it has none. */
struct guide_thread *guide_find_thread(pthread_t thread);
