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
    WORDS_AT_ONCE = 512,
};

#define MOST_EDGES (UINT32_MAX / 2)

/* Pointers may lead anywhere in a large heap, so the index is fetched for many before it is asked.
 */
static inline __attribute__((always_inline)) void
search_words(const struct block_index *index, const uint64_t *words, size_t count,
             void (*found)(const void *state, size_t number, uint32_t block), const void *state)
{
    const struct block_index bounds = *index;
    for (size_t first = 0; first < count; first += WORDS_AT_ONCE) {
        uint32_t candidates[WORDS_AT_ONCE];
        size_t candidate_count = 0;
        for (size_t i = first, end = MIN(count, first + WORDS_AT_ONCE); i < end; i++) {
            candidates[candidate_count] = (uint32_t)i;
            candidate_count += block_index_may_hold(&bounds, words[i]);
        }
        for (size_t i = 0; i < candidate_count; i++)
            block_index_prefetch(index, words[candidates[i]]);
        for (size_t i = 0; i < candidate_count; i++) {
            uint32_t block = block_index_search(index, words[candidates[i]]);
            if (block != NO_BLOCK)
                found(state, candidates[i], block);
        }
    }
}

/* What a search's buffer holds. */
struct window {
    const struct pointer_search *search;
    uint64_t start;
};

static inline void report_pointer(const void *state, size_t number, uint32_t block)
{
    const struct window *window = state;
    const struct pointer_search *search = window->search;
    search->found(search->state, window->start + number * WORD, search->buffer[number], block);
}

static void search_readable(const struct pointer_search *search, uint64_t start, uint64_t end)
{
    while (start < end) {
        size_t wanted = MIN(end - start, POINTER_BUFFER_SIZE);
        size_t size = process_memory_read(search->memory, start, search->buffer, wanted);
        search_words(search->index, search->buffer, size / WORD, report_pointer,
                     &(struct window){search, start});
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
    struct heap_graph *graph;
    uint32_t block, batch_end;
    uint64_t batch_start;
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

static inline void end_block(struct slice_reader *reader)
{
    reader->graph->ends[reader->block++] = (uint32_t)reader->count;
    reader->blocks_first = reader->count;
}

/* A batch is searched whole, so the word may lie between its blocks. */
static inline void take_word_of_batch(const void *state, size_t number, uint32_t target)
{
    struct slice_reader *reader = (struct slice_reader *)state;
    const struct block_list *blocks = reader->search.index->blocks;
    uint64_t address = reader->batch_start + number * WORD;
    while (reader->block + 1 < reader->batch_end && blocks->addresses[reader->block + 1] <= address)
        end_block(reader);
    if (address + WORD <= block_end(blocks, reader->block))
        add_edge(reader, target);
}

static void read_slice(struct slice_reader *reader, uint32_t slice)
{
    const struct pointer_search *search = &reader->search;
    const struct block_list *blocks = search->index->blocks;
    uint32_t limit = (uint32_t)MIN((slice + UINT64_C(1)) * SLICE_BLOCKS, blocks->count);
    reader->count = reader->blocks_first = 0;
    for (reader->block = slice * SLICE_BLOCKS; reader->block < limit;) {
        uint64_t start = reader->batch_start = blocks->addresses[reader->block], size;
        reader->batch_end = end_of_batch(blocks, reader->block, limit, &size);
        bool is_loaded = reader->batch_end > reader->block &&
                         process_memory_read(search->memory, start, search->buffer, size) == size;
        reader->batch_end = MAX(reader->batch_end, reader->block + 1);
        if (is_loaded)
            search_words(search->index, search->buffer, size / WORD, take_word_of_batch, reader);
        for (; reader->block < reader->batch_end; end_block(reader))
            if (!is_loaded)
                find_pointers(search, blocks->addresses[reader->block],
                              block_end(blocks, reader->block), false);
    }
    reader->graph->slices[slice] =
        g_memdup2(reader->targets, reader->count * sizeof *reader->targets);
}

static void *read_slices(void *data)
{
    struct graph_reading *reading = data;
    g_autofree uint64_t *buffer = g_malloc(POINTER_BUFFER_SIZE);
    struct slice_reader reader = {
        .search = {reading->memory, reading->index, buffer, take_pointer, &reader},
        .graph = reading->graph};
    for (uint32_t slice;
         reading->edge_count <= MOST_EDGES &&
         (slice = reading->next_slice++) < heap_graph_slice_count(reading->graph);) {
        /* From the top, where the largest blocks are, so that none is left to the end. */
        read_slice(&reader, heap_graph_slice_count(reading->graph) - 1 - slice);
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
