/* Reads, decompresses and decodes chunks ahead of their use, on a thread of its own. */
#pragma once

#include "reader/model/event.h"
#include "reader/tracefile/chunk_index.h"

struct chunk_input;

struct loaded_chunk {
    const struct chunk *chunk; /* valid until the next call; NULL after the last one */
    uint64_t offset;
    uint64_t event_count;
    const char *problem; /* NULL, or why the chunk's sections must not be used */
};

/* Goes through the symbols first, and then through the tables and the chunks of `event_kind` in the
 * file's order. No chunk may be asked for after events that had a fault. `index` must outlive the
 * result. */
struct chunk_input *chunk_input_open(const struct chunk_index *index, enum chunk_kind event_kind);
void chunk_input_close(struct chunk_input *input);

struct loaded_chunk chunk_input_next(struct chunk_input *input);

/* Up to `most` more events of the current chunk, which must have some left, as event_decoder_read()
 * gives them. They are valid until the next call. None means that the next one is invalid. All must
 * be taken before the next chunk is. */
const struct event *chunk_input_events(struct chunk_input *input, size_t most, size_t *count);
