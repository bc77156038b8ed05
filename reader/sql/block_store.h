/* Every block of a stream, in a temporary file of about 20 bytes for each, so that memory does not
 * grow with them. They can be read in the order of their ends, or origin by origin. */
#pragma once

#include "reader/stream/stream.h"

enum block_fate {
    FATE_FREED,
    FATE_REALLOCATED,
    FATE_FREED_UNSEEN, /* its address was handed out again, at `freed_ns` */
    FATE_LIVE,
    FATE_UNKNOWN,
};

/* What many blocks have in common. */
struct block_origin {
    uint32_t stack, thread;
    uint64_t first_address;
    uint64_t last_row; /* a position in the file */
};

struct block_row {
    uint64_t origin; /* an index into `origins` */
    uint64_t address, size, allocated_ns;
    uint64_t weighted_bytes; /* all that a sample stands for; else `size` */
    uint64_t span;           /* its id, or 0 */
    enum block_fate fate;
    uint64_t freed_ns;                /* only if block_was_freed() */
    uint64_t free_thread, free_stack; /* only if block_free_was_seen() */

    uint64_t next;               /* the position after it */
    uint64_t previous_of_origin; /* a position, or its own if it is the first */
};

static inline bool block_was_freed(const struct block_row *row)
{
    return row->fate <= FATE_FREED_UNSEEN;
}

static inline bool block_free_was_seen(const struct block_row *row)
{
    return row->fate <= FATE_REALLOCATED;
}

struct block_store {
    const struct stream *stream;
    GArray *origins;         /* struct block_origin */
    GHashTable *free_stacks; /* the set of those that rows refer to */
    uint64_t count, size;    /* of rows, and their bytes; the first is at position 0 */

    GHashTable *origin_numbers;
    GHashTable *set_aside; /* a set of struct block; see step_sets_sample_aside() */
    uint64_t first_ns;
    struct output *out; /* NULL once it is sealed */
    GMappedFile *mapping;
    const uint8_t *rows;
};

/* Becomes a consumer of the stream. NULL if it can make no temporary file. */
struct block_store *block_store_new(struct stream *stream, GError **error);
void block_store_free(struct block_store *store);

/* Call once the stream has finished, and before reading. */
bool block_store_seal(struct block_store *store, GError **error);

void block_store_read(const struct block_store *store, uint64_t position, struct block_row *row);

static inline const struct block_origin *block_origin_at(const struct block_store *store,
                                                         uint64_t index)
{
    return &g_array_index(store->origins, struct block_origin, index);
}
