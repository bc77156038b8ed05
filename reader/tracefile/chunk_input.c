#include "reader/tracefile/chunk_input.h"

#include "reader/tracefile/chunk_queue.h"

/* One in use, one ready and one being loaded. More would only take memory. */
enum { READ_CHUNKS = 3 };

struct planned_chunk {
    const struct index_entry *entry;
    const char *problem; /* set by the worker before it passes the chunk on */
};

struct chunk_input {
    const struct chunk_index *index;
    GArray *plan; /* struct planned_chunk */
    struct chunk_queue queue;
    struct chunk *current;
    unsigned delivered;
    int closing;
};

static void plan_chunks(struct chunk_input *input, enum chunk_kind first, enum chunk_kind last)
{
    const GArray *entries = input->index->entries;
    for (unsigned i = 0; i < entries->len; i++) {
        struct planned_chunk planned = {.entry = &g_array_index(entries, struct index_entry, i)};
        if (planned.entry->header.kind >= first && planned.entry->header.kind <= last)
            g_array_append_val(input->plan, planned);
    }
}

static void *load_chunks(void *argument)
{
    struct chunk_input *input = argument;
    ZSTD_DCtx *decompressor = ZSTD_createDCtx();
    struct byte_buffer scratch = {0};
    for (unsigned i = 0; i < input->plan->len && !g_atomic_int_get(&input->closing); i++) {
        struct planned_chunk *planned = &g_array_index(input->plan, struct planned_chunk, i);
        struct chunk *chunk = chunk_queue_take_empty(&input->queue);
        planned->problem =
            chunk_index_load(input->index, planned->entry, chunk, decompressor, &scratch);
        g_async_queue_push(input->queue.full, chunk);
    }
    buffer_clear(&scratch);
    ZSTD_freeDCtx(decompressor);
    return NULL;
}

struct chunk_input *chunk_input_open(const struct chunk_index *index)
{
    struct chunk_input *input = g_new0(struct chunk_input, 1);
    input->index = index;
    input->plan = g_array_new(false, false, sizeof(struct planned_chunk));
    plan_chunks(input, CHUNK_SYMBOLS, CHUNK_SYMBOLS);
    plan_chunks(input, CHUNK_TABLES, CHUNK_EVENTS);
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
    /* The worker may be waiting for one more empty chunk. */
    g_atomic_int_set(&input->closing, true);
    give_back(input, input->current);
    give_back(input, g_async_queue_try_pop(input->queue.full));
    chunk_queue_finish(&input->queue);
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
    return (struct loaded_chunk){input->current, planned->entry->offset, planned->problem};
}
