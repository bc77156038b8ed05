/* Reads a process's memory for words that point into its blocks. Any aligned word may be one. */
#pragma once

#include "reader/inspect/memory.h"
#include "reader/scan/graph/blocks.h"
#include "reader/scan/graph/graph.h"

/* Fills a new graph from the blocks' contents, on several threads if there are many. False if it
 * has more edges than can be numbered. */
bool read_heap_graph(const struct process_memory *memory, const struct block_index *index,
                     struct heap_graph *graph);

enum { POINTER_BUFFER_SIZE = 256 << 10 };

struct pointer_search {
    const struct process_memory *memory;
    const struct block_index *index;
    uint64_t *buffer; /* POINTER_BUFFER_SIZE bytes */
    void (*found)(void *state, uint64_t address, uint64_t word, uint32_t block);
    void *state;
};

/* Pages that cannot be read are skipped, as are those that were never written. In a private
 * mapping of a file, that includes the pages which are still the file's. */
void find_pointers(const struct pointer_search *search, uint64_t start, uint64_t end,
                   bool is_private_file);
