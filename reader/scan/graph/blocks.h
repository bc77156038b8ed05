/* A process's live blocks, by address, and the way from any address to the block that holds it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define NO_BLOCK UINT32_MAX

/* What blocks have in common that come from one stack and have one size. */
struct block_kind {
    uint64_t size;
    uint32_t stack;      /* see shadow_reader.h */
    uint32_t first_seen; /* lower for a kind that the program made earlier */
};

struct block_list {
    uint32_t count;
    uint64_t *addresses; /* rising, and multiples of 8 */
    uint32_t *kind_ids;
    GArray *kinds; /* struct block_kind */
};

void block_list_clear(struct block_list *blocks);

static inline const struct block_kind *block_kind_of(const struct block_list *blocks,
                                                     uint32_t block)
{
    return &g_array_index(blocks->kinds, struct block_kind, blocks->kind_ids[block]);
}

static inline uint64_t block_end(const struct block_list *blocks, uint32_t block)
{
    return blocks->addresses[block] + block_kind_of(blocks, block)->size;
}

/* The first block that starts at or after `address`, or the count. */
uint32_t block_list_first_from(const struct block_list *blocks, uint64_t address);

/* Blocks whose starts lie close together. It has a bit for each word up to the last of those. */
struct block_cluster {
    uint64_t start, last_start, end;
    size_t first_cell;
    uint32_t last_block;
};

enum { CELL_WORDS = 64 };

struct start_cell {
    uint64_t starts;
    uint32_t blocks_before;
};

struct block_index {
    const struct block_list *blocks;
    uint64_t lowest, extent; /* of all blocks */
    GArray *clusters;        /* struct block_cluster, by address */
    struct start_cell *cells;
};

void block_index_init(struct block_index *index, const struct block_list *blocks);
void block_index_clear(struct block_index *index);

uint32_t block_index_search(const struct block_index *index, uint64_t address);

static inline bool block_index_may_hold(const struct block_index *index, uint64_t word)
{
    return word - index->lowest < index->extent;
}

/* Starts to fetch what a search for an address that it may hold will need. */
void block_index_prefetch(const struct block_index *index, uint64_t address);

/* The block that `word` points into, or NO_BLOCK. An empty block is held by its address. */
static inline uint32_t block_index_find(const struct block_index *index, uint64_t word)
{
    return block_index_may_hold(index, word) ? block_index_search(index, word) : NO_BLOCK;
}
