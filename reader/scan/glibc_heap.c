#include "reader/scan/glibc_heap.h"

#include <unistd.h>

#include "reader/base/containers.h"
#include "reader/scan/loaded_modules.h"
#include "reader/symbols/ranges.h"

enum {
    WORD = sizeof(uint64_t),
    THREAD_HEAP_SIZE = 64 << 20, /* HEAP_MAX_SIZE, and the alignment of each */
    LARGEST_HEAP_HEADER = 64,    /* an arena follows the header of its first heap */

    /* A chunk has the size of the one before it, its own, and then the block. */
    CHUNK_HEADER = 2 * WORD,
    CHUNK_FLAGS = 7,
    PREVIOUS_IN_USE = 1,
    SMALLEST_CHUNK = 32,
    CHUNK_STEP = 16,

    /* The first thread's cache is the first chunk: a 2-byte count for each bin, then the bins. */
    CACHE_BINS = 64,
    CACHE_CHUNK_SIZE = CHUNK_HEADER + CACHE_BINS * (2 + WORD),
    FAST_BINS = 10, /* in the arena, just before its pointer to the top chunk */

    WINDOW_SIZE = 64 << 10,
};

/* struct heap_info */
struct heap_header {
    uint64_t arena, previous, size, accessible_size;
};

static bool is_thread_heap(const struct subject *subject, uint64_t address)
{
    struct heap_header header;
    uint64_t page;
    if (process_memory_pages(subject->memory, address, &page, 1) &&
        !(page & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED)))
        return false;
    if (!subject_read(subject, address, &header, sizeof header))
        return false;
    uint64_t arena_offset = header.arena % THREAD_HEAP_SIZE;
    return arena_offset >= sizeof header && arena_offset <= LARGEST_HEAP_HEADER &&
           (header.previous || header.arena - arena_offset == address) &&
           header.previous % THREAD_HEAP_SIZE == 0 && header.size &&
           header.size <= header.accessible_size && header.accessible_size <= THREAD_HEAP_SIZE &&
           header.accessible_size % (uint64_t)getpagesize() == 0;
}

GArray *glibc_heaps_find(const struct subject *subject)
{
    GArray *heaps = address_ranges_new();
    FOR_EACH (const struct map_entry, mapping, subject->map) {
        if (g_str_equal(mapping->name, "[heap]"))
            address_ranges_add(heaps, mapping->start, mapping->end - mapping->start);
        if (mapping->inode || !mapping->is_writable)
            continue;
        uint64_t first = (mapping->start + THREAD_HEAP_SIZE - 1) & -(uint64_t)THREAD_HEAP_SIZE;
        for (uint64_t at = first; at < mapping->end; at += THREAD_HEAP_SIZE)
            if (is_thread_heap(subject, at))
                address_ranges_add(heaps, at, THREAD_HEAP_SIZE);
    }
    return heaps;
}

struct walk {
    const struct subject *subject;
    struct address_range heap;
    GArray *free_ranges;
};

/* A block may use the first word of the chunk after it. */
static void add_free_chunk(const struct walk *walk, uint64_t chunk, uint64_t size)
{
    ranges_add(walk->free_ranges, chunk + WORD, MIN(chunk + size + WORD, walk->heap.end), 0);
}

/* Adds the chunks that their successors call free. Returns the top chunk, or 0 if the chain breaks.
 */
static uint64_t walk_chunks(const struct walk *walk)
{
    g_autofree uint64_t *window = g_malloc(WINDOW_SIZE);
    struct address_range loaded = {0};
    for (uint64_t chunk = walk->heap.start, before = 0;;) {
        if (chunk + CHUNK_HEADER > loaded.end) {
            size_t size = MIN(WINDOW_SIZE, walk->heap.end - chunk);
            if (size < CHUNK_HEADER || !subject_read(walk->subject, chunk, window, size))
                return 0;
            loaded = (struct address_range){chunk, chunk + size};
        }
        uint64_t head = window[(chunk - loaded.start) / WORD + 1],
                 size = head & ~(uint64_t)CHUNK_FLAGS;
        if (size < SMALLEST_CHUNK || size % CHUNK_STEP || size > walk->heap.end - chunk)
            return 0;
        if (before && !(head & PREVIOUS_IN_USE))
            add_free_chunk(walk, before, chunk - before);
        if (chunk + size == walk->heap.end) {
            add_free_chunk(walk, chunk, size);
            return chunk;
        }
        before = chunk;
        chunk += size;
    }
}

/* Such chunks still count as in use. A link points `offset` bytes into its chunk, and is mixed with
 * its own address (safe-linking, since glibc 2.32). */
static void follow_bin(const struct walk *walk, unsigned bin, uint64_t link, uint64_t offset)
{
    uint64_t size = SMALLEST_CHUNK + bin * CHUNK_STEP;
    uint64_t extent = walk->heap.end - walk->heap.start;
    for (uint64_t most = extent / size; most && link - walk->heap.start < extent; most--) {
        uint64_t chunk = link - offset, words[3];
        if (!subject_read(walk->subject, chunk, words, sizeof words) ||
            (words[1] & ~(uint64_t)CHUNK_FLAGS) != size)
            return;
        add_free_chunk(walk, chunk, size);
        link = words[2] ^ (chunk + CHUNK_HEADER) >> 12;
    }
}

static bool follow_cache(const struct walk *walk)
{
    uint64_t words[CACHE_CHUNK_SIZE / WORD];
    if (!subject_read(walk->subject, walk->heap.start, words, sizeof words) ||
        (words[1] & ~(uint64_t)CHUNK_FLAGS) != CACHE_CHUNK_SIZE)
        return false;
    for (unsigned bin = 0; bin < CACHE_BINS; bin++)
        follow_bin(walk, bin, words[G_N_ELEMENTS(words) - CACHE_BINS + bin], CHUNK_HEADER);
    return true;
}

static bool follow_fast_bins(const struct walk *walk, uint64_t top)
{
    const struct subject *subject = walk->subject;
    const struct loaded_module *library =
        loaded_module_at(subject->modules, subject->guide.c_library);
    size_t count = library ? MIN(library->end - library->data_start, 1 << 20) / WORD : 0;
    g_autofree uint64_t *data = g_new0(uint64_t, count);
    if (!count || !subject_read(subject, library->data_start, data, count * WORD))
        return false;
    for (size_t i = FAST_BINS; i < count; i++) {
        if (data[i] != top)
            continue;
        for (unsigned bin = 0; bin < FAST_BINS; bin++)
            follow_bin(walk, bin, data[i - FAST_BINS + bin], 0);
        return true;
    }
    return false;
}

bool glibc_heap_list_free(const struct subject *subject, struct address_range heap, GArray *ranges)
{
    struct walk walk = {subject, heap, ranges};
    guint before = ranges->len;
    uint64_t top = walk_chunks(&walk);
    /* Only an arena that knows that top shows that these were chunks. */
    if (top && follow_fast_bins(&walk, top))
        return follow_cache(&walk);
    g_array_set_size(ranges, before);
    return false;
}
