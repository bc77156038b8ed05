#include "reader/scan/rss/heap.h"

#include "reader/base/containers.h"
#include "reader/model/rss_parts.h"
#include "reader/scan/graph/large_array.h"
#include "reader/scan/shadow_reader.h"
#include "reader/sources/ring/live_samples.h"
#include "ringbuf/format/mode.h"

/* Each sample is a kind of its own. */
static void list_samples(struct resident_heap *heap, struct ring_reader *reader)
{
    struct live_samples live = live_samples_read(&reader->translator);
    if (!live.samples)
        return;
    array_sort_ascending(live.samples, offsetof(struct live_sample, address));
    struct block_list *blocks = &heap->blocks;
    blocks->addresses = LARGE_ARRAY(uint64_t, live.samples->len);
    blocks->kind_ids = LARGE_ARRAY(uint32_t, live.samples->len);
    heap->weights = g_array_new(false, false, sizeof(struct amount));
    for (; blocks->count < live.samples->len; blocks->count++) {
        const struct live_sample *sample =
            &g_array_index(live.samples, struct live_sample, blocks->count);
        uint64_t interval = (uint64_t)reader->process->sample_bytes
                            << (CLAMP(sample->level, 1, 15) - 1);
        struct amount weight = sample_stands_for(sample->size, interval, sample->time_ns);
        struct block_kind kind = {.size = sample->size, .stack = sample->stack};
        blocks->addresses[blocks->count] = sample->address;
        blocks->kind_ids[blocks->count] = blocks->count;
        g_array_append_val(blocks->kinds, kind);
        g_array_append_val(heap->weights, weight);
    }
    heap->doubts = RSS_BLOCKS_SAMPLED;
    live_samples_clear(&live);
}

void resident_heap_init(struct resident_heap *heap, const struct subject *subject)
{
    *heap = (struct resident_heap){.doubts = RSS_ALL_BLOCKS_UNKNOWN};
    if (shadow_read_blocks(subject, &heap->blocks, NULL)) {
        FOR_EACH (struct block_kind, kind, heap->blocks.kinds)
            kind->stack = subject_stack(subject, kind->stack);
        heap->doubts = shadow_lacks_blocks(subject) ? RSS_SOME_BLOCKS_UNKNOWN : 0;
    } else {
        block_list_clear(&heap->blocks);
        heap->blocks =
            (struct block_list){.kinds = g_array_new(false, false, sizeof(struct block_kind))};
        if (ring_mode(subject->reader->file->view.header) == MODE_SAMPLED)
            list_samples(heap, subject->reader);
    }
    heap->resident_bytes = g_new0(uint64_t, heap->blocks.kinds->len);
}

void resident_heap_clear(struct resident_heap *heap)
{
    block_list_clear(&heap->blocks);
    g_clear_pointer(&heap->weights, g_array_unref);
    g_clear_pointer(&heap->resident_bytes, g_free);
}

static void count_block(struct resident_heap *heap, uint32_t block, uint64_t bytes,
                        struct heap_share *share)
{
    uint32_t kind = heap->blocks.kind_ids[block];
    uint64_t weighted = bytes;
    if (heap->weights)
        weighted = (uint64_t)((unsigned __int128)bytes *
                              g_array_index(heap->weights, struct amount, kind).bytes /
                              block_kind_of(&heap->blocks, block)->size);
    heap->resident_bytes[kind] += weighted;
    share->bytes += bytes;
    share->unseen_bytes += weighted - MIN(bytes, weighted);
}

void resident_heap_count(struct resident_heap *heap, struct resident_heap *parents, uint64_t start,
                         uint64_t end, struct heap_share *share)
{
    const struct block_list *blocks = &heap->blocks;
    uint32_t block = block_list_first_from(blocks, start);
    /* The process runs on while they are listed, so blocks may overlap: `start` only moves on. */
    for (block -= block > 0; block < blocks->count && blocks->addresses[block] < end; block++) {
        uint64_t from = MAX(start, blocks->addresses[block]);
        uint64_t to = MIN(end, block_end(blocks, block));
        if (from >= to)
            continue;
        if (parents && start < from)
            resident_heap_count(parents, NULL, start, from, share);
        count_block(heap, block, to - from, share);
        start = to;
    }
    if (parents && start < end)
        resident_heap_count(parents, NULL, start, end, share);
}

GArray *resident_heap_sites(const struct resident_heap *heap)
{
    const GArray *kinds = heap->blocks.kinds;
    g_autofree uint32_t *counts = g_new0(uint32_t, kinds->len);
    for (uint32_t block = 0; block < heap->blocks.count; block++)
        counts[heap->blocks.kind_ids[block]]++;

    GArray *sites = g_array_new(false, true, sizeof(struct resident_site));
    struct call_tree numbers;
    call_tree_init(&numbers);
    for (unsigned id = 0; id < kinds->len; id++) {
        const struct block_kind *kind = &g_array_index(kinds, struct block_kind, id);
        uint32_t of_size = call_tree_child(&numbers, 0, g_bit_storage(kind->size));
        uint32_t number = call_tree_child(&numbers, of_size, kind->stack);
        g_array_set_size(sites, numbers.count);
        struct resident_site *site = &g_array_index(sites, struct resident_site, number);
        struct amount each = heap->weights ? g_array_index(heap->weights, struct amount, id)
                                           : (struct amount){kind->size, 1};
        site->stack = kind->stack;
        site->reserved.bytes += counts[id] * each.bytes;
        site->reserved.blocks += counts[id] * each.blocks;
        site->resident_bytes += heap->resident_bytes[id];
    }
    call_tree_clear(&numbers);
    return sites;
}
