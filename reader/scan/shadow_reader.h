/* Lists a process's live blocks from the shadow that its shim keeps. */
#pragma once

#include "reader/scan/graph/blocks.h"
#include "reader/scan/subject.h"

/* Fails, with the reason, unless the process keeps a list that has no block that was freed. */
bool shadow_check_usable(const struct ring_reader *reader, GError **error);

/* Whether the heap may hold blocks that the list lacks, such as those from before a fork. */
bool shadow_lacks_blocks(const struct subject *subject);

/* About how many bytes the listed blocks have, without reading them. 0 if there is no list. */
uint64_t shadow_live_bytes(const struct ring_reader *reader);

/* The stacks stay the ring's, for subject_stack(): there may be millions. Whatever this returns,
 * the list must be cleared. */
bool shadow_read_blocks(const struct subject *subject, struct block_list *blocks, GError **error);
