/* Compresses chunks and writes them, on a thread of its own. */
#pragma once

#include "reader/tracefile/chunk_queue.h"

/* What has reached the file. */
struct output_result {
    int error; /* the errno after which everything was dropped, or 0 */
    uint64_t bytes;
    struct stream_position reached;
};

/* Empty chunks come from its queue, which waits while the output is behind. */
struct chunk_output {
    int fd;
    struct chunk_queue queue;
    struct output_result result; /* the worker's, but for atomic reads of `error` */
};

/* `output` must be zeroed, and `fd` stays the caller's. The worker writes the file's header, and
 * then each chunk that it gets in `queue.full`, up to a CHUNK_END. */
void chunk_output_start(struct chunk_output *output, int fd);
