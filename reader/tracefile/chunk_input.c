#include "reader/tracefile/chunk_input.h"

#include "reader/tracefile/chunk_queue.h"
#include "reader/tracefile/event_decoder.h"

/* One in use, one ready and one being loaded. More would only take memory. */
enum { READ_CHUNKS = 3 };

/* Few enough events to stay in the cache on their way to the other thread. */
enum { SLICES = 6, SLICE_EVENTS = 4096 };

struct slice {
    size_t count, taken;
    bool precedes_fault;
    struct event events[SLICE_EVENTS];
};

struct planned_chunk {
    const struct index_entry *entry;
    /* Set by the worker before it passes the chunk on. */
    const char *problem;
    uint64_t event_count;
};

struct chunk_input {
    const struct chunk_index *index;
    GArray *plan; /* struct planned_chunk */
    struct chunk_queue queue;
    struct chunk *current;
    unsigned delivered;
    int closing;

    GAsyncQueue *empty_slices, *full_slices;
    struct slice *slices, *current_slice;
};

static void plan_chunks(struct chunk_input *input, enum chunk_kind kind, enum chunk_kind other)
{
    const GArray *entries = input->index->entries;
    for (unsigned i = 0; i < entries->len; i++) {
        struct planned_chunk planned = {.entry = &g_array_index(entries, struct index_entry, i)};
        if (planned.entry->header.kind == kind || planned.entry->header.kind == other)
            g_array_append_val(input->plan, planned);
    }
}

/* False if it had to stop early. */
static bool decode_chunk(struct chunk_input *input, struct event_decoder *decoder, uint64_t left)
{
    while (left) {
        struct slice *slice = g_async_queue_pop(input->empty_slices);
        if (g_atomic_int_get(&input->closing))
            return false;
        size_t wanted = (size_t)MIN(left, SLICE_EVENTS);
        slice->count = event_decoder_read(decoder, slice->events, wanted);
        slice->taken = 0;
        bool is_whole = slice->count == wanted;
        slice->precedes_fault = !is_whole;
        g_async_queue_push(input->full_slices, slice);
        if (!is_whole)
            return false;
        left -= wanted;
    }
    return true;
}

static void *load_chunks(void *argument)
{
    struct chunk_input *input = argument;
    ZSTD_DCtx *decompressor = ZSTD_createDCtx();
    struct byte_buffer scratch = {0};
    struct event_decoder *decoder = event_decoder_new();
    uint64_t events = 0;
    for (unsigned i = 0; i < input->plan->len && !g_atomic_int_get(&input->closing); i++) {
        struct planned_chunk *planned = &g_array_index(input->plan, struct planned_chunk, i);
        struct chunk *chunk = chunk_queue_take_empty(&input->queue);
        planned->problem =
            chunk_index_load(input->index, planned->entry, chunk, decompressor, &scratch);
        const struct chunk_header *header = &planned->entry->header;
        if (header->kind == CHUNK_EVENTS)
            planned->event_count = header->reached.events - events;
        else if (header->kind == CHUNK_DIGEST_EVENTS)
            planned->event_count = buffer_size(&chunk->sections[SECTION_TIMES]);
        events += planned->event_count;
        g_async_queue_push(input->queue.full, chunk);
        if (!chunk_kind_has_events(header->kind))
            continue;
        if (planned->problem)
            break;
        /* Both threads only read the chunk now, and only this one fills it again. */
        event_decoder_begin(decoder, chunk);
        if (!decode_chunk(input, decoder, planned->event_count))
            break;
    }
    event_decoder_free(decoder);
    buffer_clear(&scratch);
    ZSTD_freeDCtx(decompressor);
    return NULL;
}

struct chunk_input *chunk_input_open(const struct chunk_index *index, enum chunk_kind event_kind)
{
    struct chunk_input *input = g_new0(struct chunk_input, 1);
    input->index = index;
    input->plan = g_array_new(false, false, sizeof(struct planned_chunk));
    plan_chunks(input, CHUNK_SYMBOLS, CHUNK_SYMBOLS);
    plan_chunks(input, CHUNK_TABLES, event_kind);
    input->empty_slices = g_async_queue_new();
    input->full_slices = g_async_queue_new();
    input->slices = g_new(struct slice, SLICES);
    for (unsigned i = 0; i < SLICES; i++)
        g_async_queue_push(input->empty_slices, &input->slices[i]);
    chunk_queue_start(&input->queue, READ_CHUNKS, load_chunks, input);
    return input;
}

static void give_back(struct chunk_input *input, struct chunk *chunk)
{
    if (chunk)
        g_async_queue_push(input->queue.empty, chunk);
}

void chunk_input_close(struct chunk_input *input)
{
    /* The worker may be waiting for one more empty chunk, or for a slice that it will not touch. */
    g_atomic_int_set(&input->closing, true);
    give_back(input, input->current);
    give_back(input, g_async_queue_try_pop(input->queue.full));
    g_async_queue_push(input->empty_slices, input->slices);
    chunk_queue_finish(&input->queue);
    g_async_queue_unref(input->empty_slices);
    g_async_queue_unref(input->full_slices);
    g_free(input->slices);
    g_array_unref(input->plan);
    g_free(input);
}

struct loaded_chunk chunk_input_next(struct chunk_input *input)
{
    give_back(input, g_steal_pointer(&input->current));
    if (input->delivered == input->plan->len)
        return (struct loaded_chunk){0};
    input->current = g_async_queue_pop(input->queue.full);
    const struct planned_chunk *planned =
        &g_array_index(input->plan, struct planned_chunk, input->delivered++);
    return (struct loaded_chunk){input->current, planned->entry->offset, planned->event_count,
                                 planned->problem};
}

const struct event *chunk_input_events(struct chunk_input *input, size_t most, size_t *count)
{
    struct slice *slice = input->current_slice;
    if (slice && slice->taken == slice->count && !slice->precedes_fault)
        g_async_queue_push(input->empty_slices, g_steal_pointer(&slice));
    if (!slice)
        slice = input->current_slice = g_async_queue_pop(input->full_slices);
    *count = MIN(most, slice->count - slice->taken);
    slice->taken += *count;
    return slice->events + slice->taken - *count;
}
