/* The framing of a .trace: its header, and chunks of separately compressed sections. */
#pragma once

#include <zstd.h>

#include "reader/tracefile/bytes.h"
#include "reader/tracefile/format.h"

/* How far the stream has come at the end of a chunk. */
struct stream_position {
    uint64_t events;
    uint64_t time_ns; /* of the last event */
};

struct chunk_header {
    uint16_t kind;  /* enum chunk_kind */
    uint16_t flags; /* enum chunk_flag */
    uint32_t sequence;
    uint32_t size, checksum; /* of the payload */
    struct stream_position reached;
};

struct chunk {
    struct chunk_header header;
    struct byte_buffer sections[SECTION_COUNT];
};

void file_header_store(uint8_t bytes[FILE_HEADER_SIZE]);

/* Checks the first `size` bytes of the file `name`: false if it is foreign, newer or cut. */
bool file_header_check(const uint8_t *bytes, size_t size, const char *name, GError **error);

void chunk_header_store(const struct chunk_header *header, uint8_t bytes[CHUNK_HEADER_SIZE]);

/* False if the checksum is wrong. */
bool chunk_header_load(struct chunk_header *header, const uint8_t bytes[CHUNK_HEADER_SIZE]);

uint32_t checksum_of(const uint8_t *bytes, size_t size);

/* Empties a chunk, keeping its memory. */
void chunk_reset(struct chunk *chunk);
void chunk_clear(struct chunk *chunk);

static inline bool chunk_kind_has_events(unsigned kind)
{
    return kind == CHUNK_EVENTS || kind == CHUNK_DIGEST_EVENTS;
}

/* The bytes in all its sections. */
size_t chunk_size(const struct chunk *chunk);

/* Appends the chunk to `output` as the file holds it, and completes its header. */
void chunk_pack(struct chunk *chunk, ZSTD_CCtx *compressor, struct byte_buffer *output);

/* Fills an empty chunk from the payload that its header describes. Returns NULL, or a static
 * string that says what is wrong. */
const char *chunk_unpack(struct chunk *chunk, ZSTD_DCtx *decompressor, const uint8_t *payload);
