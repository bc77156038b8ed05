/* Finds the figures of a file's digest. */
#pragma once

#include "reader/tracefile/chunk_index.h"

/* Of any version, and without checking it. */
bool file_has_digest(const struct chunk_index *index);

/* A new array of uint64_t. NULL if the file has none of this version, or is damaged anywhere: then
 * only a replay tells what is left of it. */
GArray *stored_digest_figures(const struct chunk_index *index, uint64_t version);
