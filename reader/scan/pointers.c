#include "reader/scan/pointers.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
    WORD = sizeof(uint64_t),
    SMALLEST_PAGE = 4096,
    PAGES_AT_ONCE = 4096,
    /* A shorter range is read without asking which of its pages were written. */
    SHORT_RANGE = 16 << 10,
    MOST_THREADS = 8,
};

#define MOST_EDGES (UINT32_MAX / 2)

static void search_readable(const struct pointer_search *search, uint64_t start, uint64_t end)
{
    const struct block_index index = *search->index;
    while (start < end) {
        size_t wanted = MIN(end - start, POINTER_BUFFER_SIZE);
        size_t size = process_memory_read(search->memory, start, search->buffer, wanted);
        for (size_t i = 0; i < size / WORD; i++) {
            uint32_t block = block_index_find(&index, search->buffer[i]);
            if (block != NO_BLOCK)
                search->found(search->state, start + i * WORD, search->buffer[i], block);
        }
        start = size < wanted ? ((start + size) | (SMALLEST_PAGE - 1)) + 1 : start + size;
    }
}

static bool was_written(uint64_t page, bool is_private_file)
{
    return page & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED) &&
           !(is_private_file && page & PAGE_IS_FILE_OR_SHARED);
}

void find_pointers(const struct pointer_search *search, uint64_t start, uint64_t end,
                   bool is_private_file)
{
    start = (start + WORD - 1) / WORD * WORD;
    uint64_t page_size = (uint64_t)getpagesize(), pages[PAGES_AT_ONCE];
    uint64_t run = start; /* where the written pages before `at` begin */
    bool asks = start < end && (is_private_file || end - start > SHORT_RANGE);
    for (uint64_t at = start / page_size * page_size; asks && at < end;) {
        size_t count = MIN((end - at + page_size - 1) / page_size, PAGES_AT_ONCE);
        asks = process_memory_pages(search->memory, at, pages, count);
        for (size_t i = 0; asks && i < count; i++, at += page_size) {
            if (!was_written(pages[i], is_private_file)) {
                search_readable(search, run, at);
                run = at + page_size;
            }
        }
    }
    search_readable(search, run, end);
}

struct graph_reading {
    const struct process_memory *memory;
    const struct block_index *index;
    struct heap_graph *graph;
    atomic_uint next_slice;
    _Atomic uint64_t edge_count;
};

/* One thread's work on one slice after another. */
struct slice_reader {
    struct pointer_search search;
    uint32_t block;
    uint32_t *targets;
    size_t count, capacity;
    size_t blocks_first; /* of the targets */
};

static inline void add_edge(struct slice_reader *reader, uint32_t target)
{
    if (target == reader->block ||
        (reader->count > reader->blocks_first && reader->targets[reader->count - 1] == target))
        return;
    if (G_UNLIKELY(reader->count == reader->capacity)) {
        if (reader->count > MOST_EDGES)
            return;
        reader->capacity = MAX(2 * reader->capacity, 1024);
        reader->targets = g_renew(uint32_t, reader->targets, reader->capacity);
    }
    reader->targets[reader->count++] = target;
}

static void take_pointer(void *reader, G_GNUC_UNUSED uint64_t address, G_GNUC_UNUSED uint64_t word,
                         uint32_t block)
{
    add_edge(reader, block);
}

/* The end of the blocks from `first` on that one read can fetch, without touching a page that none
 * of them has. It is `first` if that alone is too large. */
static uint32_t end_of_batch(const struct block_list *blocks, uint32_t first, uint32_t limit,
                             uint64_t *size)
{
    uint64_t start = blocks->addresses[first], end = start;
    uint32_t block = first;
    for (; block < limit && blocks->addresses[block] < end + SMALLEST_PAGE; block++) {
        uint64_t next_end = block_end(blocks, block);
        if (next_end - start > POINTER_BUFFER_SIZE)
            break;
        end = MAX(end, next_end);
    }
    *size = end - start;
    return block;
}

static void read_slice(struct slice_reader *reader, struct heap_graph *graph, uint32_t slice)
{
    const struct block_index index = *reader->search.index;
    const struct block_list *blocks = index.blocks;
    uint32_t limit = (uint32_t)MIN((slice + UINT64_C(1)) * SLICE_BLOCKS, blocks->count);
    reader->count = 0;
    for (uint32_t block = slice * SLICE_BLOCKS; block < limit;) {
        uint64_t start = blocks->addresses[block], size;
        uint32_t batch_end = end_of_batch(blocks, block, limit, &size);
        bool is_loaded =
            batch_end > block &&
            process_memory_read(reader->search.memory, start, reader->search.buffer, size) == size;
        for (batch_end = MAX(batch_end, block + 1); block < batch_end; block++) {
            reader->block = block;
            reader->blocks_first = reader->count;
            if (is_loaded) {
                const uint64_t *word =
                    reader->search.buffer + (blocks->addresses[block] - start) / WORD;
                for (const uint64_t *end = word + block_kind_of(blocks, block)->size / WORD;
                     word < end; word++) {
                    uint32_t target = block_index_find(&index, *word);
                    if (target != NO_BLOCK)
                        add_edge(reader, target);
                }
            } else {
                find_pointers(&reader->search, blocks->addresses[block], block_end(blocks, block),
                              false);
            }
            graph->ends[block] = (uint32_t)reader->count;
        }
    }
    graph->slices[slice] = g_memdup2(reader->targets, reader->count * sizeof *reader->targets);
}

static void *read_slices(void *data)
{
    struct graph_reading *reading = data;
    g_autofree uint64_t *buffer = g_malloc(POINTER_BUFFER_SIZE);
    struct slice_reader reader = {
        .search = {reading->memory, reading->index, buffer, take_pointer, &reader}};
    for (uint32_t slice;
         reading->edge_count <= MOST_EDGES &&
         (slice = reading->next_slice++) < heap_graph_slice_count(reading->graph);) {
        read_slice(&reader, reading->graph, slice);
        reading->edge_count += reader.count;
    }
    g_free(reader.targets);
    return NULL;
}

bool read_heap_graph(const struct process_memory *memory, const struct block_index *index,
                     struct heap_graph *graph)
{
    heap_graph_init(graph, index->blocks->count);
    struct graph_reading reading = {.memory = memory, .index = index, .graph = graph};
    guint thread_count = MIN(heap_graph_slice_count(graph), MOST_THREADS);
    if (thread_count > 1)
        thread_count = MIN(thread_count, g_get_num_processors());
    GThread *helpers[MOST_THREADS] = {0};
    for (guint i = 1; i < thread_count; i++)
        helpers[i] = g_thread_try_new("scan", read_slices, &reading, NULL);
    read_slices(&reading);
    for (guint i = 1; i < thread_count; i++)
        if (helpers[i])
            g_thread_join(helpers[i]);
    return reading.edge_count <= MOST_EDGES;
}
