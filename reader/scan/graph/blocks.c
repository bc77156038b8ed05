#include "reader/scan/graph/blocks.h"

#include "reader/scan/graph/large_array.h"

enum { WORD = sizeof(uint64_t), WIDEST_GAP_IN_CLUSTER = 64 << 10 };

void block_list_clear(struct block_list *blocks)
{
    g_free(blocks->addresses);
    g_free(blocks->kind_ids);
    g_clear_pointer(&blocks->kinds, g_array_unref);
    *blocks = (struct block_list){0};
}

uint32_t block_list_first_from(const struct block_list *blocks, uint64_t address)
{
    uint32_t low = 0, high = blocks->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (blocks->addresses[middle] < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static size_t cell_of(const struct block_cluster *cluster, uint64_t address)
{
    return cluster->first_cell + (address - cluster->start) / WORD / CELL_WORDS;
}

static unsigned bit_of(const struct block_cluster *cluster, uint64_t address)
{
    return (address - cluster->start) / WORD % CELL_WORDS;
}

/* Returns how many cells they need. */
static size_t find_clusters(const struct block_list *blocks, GArray *clusters)
{
    const uint64_t *addresses = blocks->addresses;
    size_t cells = 0;
    for (uint32_t first = 0, last = 0; first < blocks->count; first = ++last) {
        while (last + 1 < blocks->count &&
               addresses[last + 1] - addresses[last] <= WIDEST_GAP_IN_CLUSTER)
            last++;
        struct block_cluster cluster = {
            .start = addresses[first],
            .last_start = addresses[last],
            .end = MAX(block_end(blocks, last), addresses[last] + 1),
            .first_cell = cells,
            .last_block = last,
        };
        g_array_append_val(clusters, cluster);
        cells = cell_of(&cluster, cluster.last_start) + 1;
    }
    return cells;
}

void block_index_init(struct block_index *index, const struct block_list *blocks)
{
    GArray *clusters = g_array_new(false, false, sizeof(struct block_cluster));
    struct start_cell *cells = LARGE_ARRAY(struct start_cell, find_clusters(blocks, clusters));
    *index = (struct block_index){.blocks = blocks, .clusters = clusters, .cells = cells};
    uint32_t block = 0;
    size_t cells_counted = 0;
    for (guint i = 0; i < clusters->len; i++) {
        const struct block_cluster cluster = g_array_index(clusters, struct block_cluster, i);
        for (; block <= cluster.last_block; block++) {
            size_t cell = cell_of(&cluster, blocks->addresses[block]);
            while (cells_counted <= cell)
                cells[cells_counted++].blocks_before = block;
            cells[cell].starts |= UINT64_C(1) << bit_of(&cluster, blocks->addresses[block]);
        }
        index->lowest = blocks->addresses[0];
        index->extent = cluster.end - index->lowest;
    }
}

void block_index_clear(struct block_index *index)
{
    g_clear_pointer(&index->clusters, g_array_unref);
    g_free(index->cells);
}

static inline const struct block_cluster *cluster_for(const struct block_index *index,
                                                      uint64_t address)
{
    const struct block_cluster *cluster = (void *)index->clusters->data;
    for (size_t count = index->clusters->len, half; (half = count / 2); count -= half)
        cluster += cluster[half].start <= address ? half : 0;
    return cluster;
}

void block_index_prefetch(const struct block_index *index, uint64_t address)
{
    const struct block_cluster *cluster = cluster_for(index, address);
    __builtin_prefetch(&index->cells[cell_of(cluster, MIN(address, cluster->last_start))]);
}

uint32_t block_index_search(const struct block_index *index, uint64_t address)
{
    const struct block_cluster *cluster = cluster_for(index, address);
    if (address >= cluster->last_start)
        return address < cluster->end ? cluster->last_block : NO_BLOCK;

    const struct start_cell *cell = &index->cells[cell_of(cluster, address)];
    uint64_t up_to_here = cell->starts << (CELL_WORDS - 1 - bit_of(cluster, address));
    uint32_t block = cell->blocks_before + (uint32_t)__builtin_popcountll(up_to_here) - 1;
    /* Most pointers are to a block's start, and need no look at its size. */
    bool is_start = up_to_here >> (CELL_WORDS - 1) && address % WORD == 0;
    return is_start || address < block_end(index->blocks, block) ? block : NO_BLOCK;
}
