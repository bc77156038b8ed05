/* Compresses chunks and writes them, on a thread of its own. */
#pragma once

#include "reader/tracefile/chunk.h"

struct chunk_output;

/* What has reached the file. */
struct output_result {
    int error; /* the errno after which everything was dropped, or 0 */
    uint64_t bytes;
    struct stream_position reached;
};

/* Writes the file's header first. `fd` stays the caller's. */
struct chunk_output *chunk_output_open(int fd);

/* An empty chunk, to be passed to one of the next two. Waits while the output is behind. */
struct chunk *chunk_output_take(struct chunk_output *output);
void chunk_output_write(struct chunk_output *output, struct chunk *chunk);
void chunk_output_discard(struct chunk_output *output, struct chunk *chunk);

/* The errno of a write that has failed, or 0. */
int chunk_output_error(struct chunk_output *output);

/* Follows a CHUNK_END: waits until that is written. */
struct output_result chunk_output_close(struct chunk_output *output);
