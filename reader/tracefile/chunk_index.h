/* Where a file's chunks are. Each header gives the way to the next, so this reads no payload, and
 * works as well on a file that was never finished. */
#pragma once

#include "reader/tracefile/chunk.h"

struct index_entry {
    struct chunk_header header;
    uint64_t offset; /* of that header */
};

struct chunk_index {
    int fd;
    uint64_t size;
    GArray *entries; /* struct index_entry: every chunk up to the first fault */

    uint64_t end_offset; /* where those chunks end */
    const char *problem; /* what is wrong there, or NULL; static */
    bool cut;            /* the problem is only that the file stops */

    bool has_footer;
    struct stream_position whole; /* the footer's account of the stream */
};

/* Takes over `fd`, which is at the start of the trace. What comes from a pipe is first copied to a
 * temporary file. False for a file that is unreadable, foreign or newer. */
bool chunk_index_open(struct chunk_index *index, int fd, const char *name, GError **error);
void chunk_index_close(struct chunk_index *index);

/* Reads one chunk into an empty one, by way of `scratch`. Returns NULL, or what is wrong. */
const char *chunk_index_load(const struct chunk_index *index, const struct index_entry *entry,
                             struct chunk *chunk, ZSTD_DCtx *decompressor,
                             struct byte_buffer *scratch);

/* Whether the file is whole, and every chunk has its checksum. It reads them all. */
bool chunk_index_is_intact(const struct chunk_index *index);
