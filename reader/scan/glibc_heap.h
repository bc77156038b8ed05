/* What can be told of glibc's allocator from outside. Each structure is checked before it is
 * believed, and what is not recognised counts as the program's, which can only hide a leak. */
#pragma once

#include "reader/scan/subject.h"

/* An array of struct address_range: the memory below the break, and the heaps of threads' arenas.
 */
GArray *glibc_heaps_find(const struct subject *subject);

/* Adds the free chunks of the main heap to those of symbols/ranges.h. False if some may be
 * missing. */
bool glibc_heap_list_free(const struct subject *subject, struct address_range heap, GArray *ranges);

/* Whether a word of the C library's that points into a block is only the allocator's pointer to the
 * chunk after it, whose header begins in that block's last word. */
static inline bool glibc_points_to_next_chunk(uint64_t word, struct address_range block)
{
    return word % 16 == 0 && word > block.start && block.end - word <= sizeof word;
}
