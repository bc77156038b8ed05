#include "reader/sql/block_store.h"

#include <unistd.h>

#include "reader/analyses/blocks/block_life.h"
#include "reader/base/error.h"
#include "reader/base/output.h"
#include "ringbuf/format/records.h"

/* A row is a run of numbers. The first holds its fate, and says which optional ones it has. */
enum { FATE_MASK = 7, HAS_WEIGHT = 8, HAS_SPAN = 16, HAS_FREER = 32, MOST_NUMBERS = 12 };

static guint hash_origin(const void *key)
{
    return (guint)((uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

/* A new origin's last row is the one that is about to be written. */
static unsigned find_origin(struct block_store *store, const struct block *block)
{
    void *key = (void *)((uintptr_t)block->thread << 32 | block->stack);
    unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(store->origin_numbers, key));
    if (G_UNLIKELY(!number)) {
        struct block_origin origin = {block->stack, block->thread, block->address, store->size};
        number = g_array_append_val(store->origins, origin)->len;
        g_hash_table_insert(store->origin_numbers, key, GUINT_TO_POINTER(number));
    }
    return number - 1;
}

static enum block_fate fate_of(const struct step *step)
{
    if (step_is_left_over(step))
        return FATE_LIVE;
    if (!step_ends_life(step))
        return FATE_UNKNOWN;
    if (step->cause == CAUSE_ADDRESS_REUSED)
        return FATE_FREED_UNSEEN;
    bool resizes = step->event->kind == EVENT_REALLOC || step->event->call == CALL_REALLOC;
    return resizes ? FATE_REALLOCATED : FATE_FREED;
}

static void write_row(struct block_store *store, const struct step *step, const struct block *block)
{
    const struct event *end = step->event;
    enum block_fate fate = fate_of(step);
    bool has_freer =
        fate <= FATE_REALLOCATED && (end->thread != block->thread || end->stack != NO_STACK);
    if (!store->count++)
        store->first_ns = block->time_ns;
    unsigned index = find_origin(store, block);
    struct block_origin *origin = &g_array_index(store->origins, struct block_origin, index);

    uint8_t row[MOST_NUMBERS * RING_MAX_NUMBER_SIZE];
    uint8_t *at = ring_put_number(row, fate | (block->is_estimate ? HAS_WEIGHT : 0) |
                                           (step->released_span ? HAS_SPAN : 0) |
                                           (has_freer ? HAS_FREER : 0));
    at = ring_put_number(at, index);
    at = ring_put_number(at, store->size - origin->last_row);
    at = ring_put_number(at, ring_address_step(origin->first_address, block->address));
    at = ring_put_number(at, block->size);
    at = ring_put_number(at, ring_signed_step(store->first_ns, block->time_ns));
    at = ring_put_number(at, fate <= FATE_FREED_UNSEEN ? end->time_ns - block->time_ns : 0);
    if (block->is_estimate)
        at = ring_put_number(at, step->removed.bytes);
    if (step->released_span)
        at = ring_put_number(at, step->released_span->id);
    if (has_freer) {
        at = ring_put_number(ring_put_number(at, end->thread), end->stack);
        g_hash_table_add(store->free_stacks, GUINT_TO_POINTER(end->stack));
    }
    output_bytes(store->out, (const char *)row, (size_t)(at - row));
    origin->last_row = store->size;
    store->size += (uint64_t)(at - row);
}

void block_store_read(const struct block_store *store, uint64_t position, struct block_row *row)
{
    g_assert(position < store->size);
    const uint8_t *at = store->rows + position;
    uint64_t flags = ring_get_number(&at);
    row->fate = flags & FATE_MASK;
    row->origin = ring_get_number(&at);
    const struct block_origin *origin = block_origin_at(store, row->origin);
    row->previous_of_origin = position - ring_get_number(&at);
    row->address = ring_address_after(origin->first_address, ring_get_number(&at));
    row->size = ring_get_number(&at);
    row->allocated_ns = ring_value_after(store->first_ns, ring_get_number(&at));
    row->freed_ns = row->allocated_ns + ring_get_number(&at);
    row->weighted_bytes = flags & HAS_WEIGHT ? ring_get_number(&at) : row->size;
    row->span = flags & HAS_SPAN ? ring_get_number(&at) : 0;
    row->free_thread = flags & HAS_FREER ? ring_get_number(&at) : origin->thread;
    row->free_stack = flags & HAS_FREER ? ring_get_number(&at) : NO_STACK;
    row->next = (uint64_t)(at - store->rows);
}

static guint hash_sample(const void *block)
{
    return g_int64_hash(&((const struct block *)block)->address);
}

static gboolean samples_match(const void *left, const void *right)
{
    return is_same_sample(left, right);
}

/* A sample gets one row, with the time at which it was first known. */
static void take_sample(struct block_store *store, const struct step *step)
{
    void *earlier = NULL;
    g_hash_table_steal_extended(store->set_aside, &step->released, &earlier, NULL);
    g_autofree struct block *sample = g_memdup2(&step->released, sizeof step->released);
    if (earlier)
        sample->time_ns = ((struct block *)earlier)->time_ns;
    g_free(earlier);
    if (step_sets_sample_aside(store->stream, step))
        g_hash_table_add(store->set_aside, g_steal_pointer(&sample));
    else
        write_row(store, step, sample);
}

static void take_steps(void *state, const struct step *steps, size_t count)
{
    struct block_store *store = state;
    if (!stream_window_is_open(store->stream))
        return;
    for (const struct step *step = steps; step < steps + count; step++) {
        if (step->flags & STEP_REMOVES_BLOCK && G_UNLIKELY(step->released.sample_level))
            take_sample(store, step);
        else if (step->flags & STEP_REMOVES_BLOCK)
            write_row(store, step, &step->released);
    }
}

struct block_store *block_store_new(struct stream *stream, GError **error)
{
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp("tracereader-XXXXXX", &path, error);
    if (fd < 0)
        return NULL;
    unlink(path);
    struct block_store *store = g_new(struct block_store, 1);
    *store = (struct block_store){
        .stream = stream,
        .origins = g_array_new(false, false, sizeof(struct block_origin)),
        .free_stacks = g_hash_table_new(NULL, NULL),
        .origin_numbers = g_hash_table_new(hash_origin, NULL),
        .set_aside = g_hash_table_new_full(hash_sample, samples_match, g_free, NULL),
        .out = output_new(fdopen(fd, "w+")),
    };
    stream_follow_spans(stream, &(struct span_observer){.needs_released_span = true});
    stream_add_consumer(stream, take_steps, store);
    return store;
}

static void close_file(struct block_store *store)
{
    FILE *file = store->out->file;
    g_clear_pointer(&store->out, output_free);
    (void)fclose(file); /* all that matters has been flushed */
}

bool block_store_seal(struct block_store *store, GError **error)
{
    output_spaces(store->out, RING_MAX_NUMBER_SIZE); /* reading a number may touch these */
    output_flush(store->out);
    if (store->out->error)
        return fail(error, "cannot keep the blocks in %s: %s; TMPDIR names another folder",
                    g_get_tmp_dir(), g_strerror(store->out->error));
    store->mapping = g_mapped_file_new_from_fd(fileno(store->out->file), false, error);
    close_file(store);
    store->rows =
        store->mapping ? (const uint8_t *)g_mapped_file_get_contents(store->mapping) : NULL;
    return store->mapping != NULL;
}

void block_store_free(struct block_store *store)
{
    if (store->out)
        close_file(store);
    g_clear_pointer(&store->mapping, g_mapped_file_unref);
    g_array_unref(store->origins);
    g_hash_table_unref(store->free_stacks);
    g_hash_table_unref(store->origin_numbers);
    g_hash_table_unref(store->set_aside);
    g_free(store);
}
