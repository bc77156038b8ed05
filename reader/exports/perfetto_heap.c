#include "reader/exports/perfetto_heap.h"

#include "reader/analyses/site_table.h"
#include "reader/analyses/site_totals.h"
#include "reader/base/containers.h"
#include "reader/exports/perfetto_stacks.h"
#include "reader/exports/tracks/memory_tracks.h"

enum { PROFILE_DUMP = 5, PROFILE_CONTINUED = 6, PROFILE_INDEX = 7 };
enum { DUMP_PID = 1, DUMP_SAMPLE = 2, DUMP_TIMESTAMP = 9, DUMP_HEAP_NAME = 11 };
enum {
    SAMPLE_STACK = 1,
    SAMPLE_BYTES_ALLOCATED = 2,
    SAMPLE_BYTES_FREED = 3,
    SAMPLE_ALLOCATIONS = 5,
    SAMPLE_FREES = 6,
};
enum { SAMPLES_PER_PACKET = 1000 };

/* Perfetto wants both sums since the process began, and refuses one that falls. */
struct turnover {
    struct amount allocated, freed;
};

struct dumped_site {
    struct amount before; /* counts as allocated: held at --from, or allocated by earlier images */
    struct turnover last; /* in the latest dump */
};

/* It passes from image to image, as the pid does. */
struct process_heap {
    struct site_totals *totals; /* of this image */
    struct site_table sites;    /* struct dumped_site */
    bool dumped;
};

struct heap_dumps {
    struct canvas *canvas;
    struct packets *packets;
    struct interned_stacks *stacks;
    GPtrArray *heaps; /* struct process_heap or NULL, by process */
    uint64_t packet_count;
    bool in_window;
};

struct dump {
    uint32_t process;
    bool is_of_peak;
    uint64_t time_ns;
    uint64_t written_ns; /* packets are sorted by this, and must stay in order */
};

static void free_heap(void *data)
{
    struct process_heap *heap = data;
    if (!heap)
        return;
    site_totals_free(heap->totals);
    site_table_clear(&heap->sites);
    g_free(heap);
}

static struct site_totals *new_totals(const struct heap_dumps *dumps)
{
    struct site_totals *totals = site_totals_new_unconnected(dumps->canvas->trace);
    site_totals_keep_allocated_by_peak(totals);
    return totals;
}

static struct process_heap *heap_of(struct heap_dumps *dumps, uint32_t id)
{
    struct process_heap *heap = *table_slot(dumps->heaps, id);
    if (G_LIKELY(heap))
        return heap;
    const struct process *process = trace_process(dumps->canvas->trace, id);
    if (process->origin == ORIGIN_EXEC && process->parent != NO_ID)
        heap = g_steal_pointer(table_slot(dumps->heaps, process->parent));
    if (!heap) {
        heap = g_new0(struct process_heap, 1);
        heap->totals = new_totals(dumps);
        site_table_init(&heap->sites, sizeof(struct dumped_site));
    }
    heap->dumped = false;
    return *table_slot(dumps->heaps, id) = heap;
}

static struct amount larger_of_each(struct amount a, struct amount b)
{
    return (struct amount){MAX(a.bytes, b.bytes), MAX(a.blocks, b.blocks)};
}

/* Perfetto shows the difference as held, so that is kept exact. Where estimates have replaced the
 * blocks, the sums give way by as little as lets neither fall. */
static struct turnover next_turnover(const struct process_heap *heap, unsigned index, bool of_peak)
{
    struct dumped_site *site = site_table_at(&heap->sites, index);
    uint32_t stack = site_table_stack_at(&heap->sites, index);
    struct amount held = site_totals_of(heap->totals, stack, of_peak ? SITE_AT_PEAK : SITE_HELD);
    struct amount allocated =
        site_totals_of(heap->totals, stack, of_peak ? SITE_ALLOCATED_BY_PEAK : SITE_ALLOCATED);
    amount_add(&allocated, site->before);
    struct amount least = site->last.freed;
    amount_add(&least, held);
    allocated = larger_of_each(larger_of_each(allocated, least), site->last.allocated);
    site->last = (struct turnover){allocated, allocated};
    amount_subtract(&site->last.freed, held);
    return site->last;
}

static void add_sample(struct protobuf *message, uint32_t stack, struct turnover turnover)
{
    if (!turnover.allocated.blocks)
        return;
    size_t sample = protobuf_open(message, DUMP_SAMPLE);
    protobuf_number(message, SAMPLE_STACK, interned_stack_id(stack));
    protobuf_number(message, SAMPLE_BYTES_ALLOCATED, turnover.allocated.bytes);
    protobuf_number(message, SAMPLE_BYTES_FREED, turnover.freed.bytes);
    protobuf_number(message, SAMPLE_ALLOCATIONS, turnover.allocated.blocks);
    protobuf_number(message, SAMPLE_FREES, turnover.freed.blocks);
    protobuf_close(message, sample);
}

static void write_dump(struct heap_dumps *dumps, const struct process_heap *heap, struct dump dump)
{
    const struct stream *stream = dumps->canvas->stream;
    const char *named = stream_filter(stream)->settings.heap;
    g_autofree char *name =
        g_strconcat(named ? named : "libc.malloc", heap_caveat(stream, dump.process), NULL);
    int32_t pid = canvas_process(dumps->canvas, dump.process)->pid;
    unsigned count = site_table_count(&heap->sites);
    for (unsigned i = 0; i < count;) {
        unsigned end = MIN(i + SAMPLES_PER_PACKET, count);
        struct protobuf *message = packet_open(dumps->packets, PACKET_PROFILE, dump.written_ns);
        protobuf_number(message, PROFILE_INDEX, dumps->packet_count++);
        protobuf_number(message, PROFILE_CONTINUED, end < count);
        size_t opened = protobuf_open(message, PROFILE_DUMP);
        protobuf_number(message, DUMP_PID, (uint64_t)pid);
        protobuf_number(message, DUMP_TIMESTAMP, dump.time_ns + dumps->packets->wall_offset_ns);
        protobuf_string(message, DUMP_HEAP_NAME, name);
        for (; i < end; i++)
            add_sample(message, site_table_stack_at(&heap->sites, i),
                       next_turnover(heap, i, dump.is_of_peak));
        protobuf_close(message, opened);
        packet_close(dumps->packets);
    }
}

static void dump_process(struct heap_dumps *dumps, uint32_t process, uint64_t time_ns)
{
    struct process_heap *heap = *table_slot(dumps->heaps, process);
    if (!heap || heap->dumped || !dumps->in_window)
        return;
    heap->dumped = true;
    for (unsigned i = 0; i < site_totals_count(heap->totals); i++)
        site_table_get(&heap->sites, site_totals_at(heap->totals, i, SITE_HELD).stack);
    for (unsigned i = 0; i < site_table_count(&heap->sites); i++)
        intern_stack(dumps->stacks, site_table_stack_at(&heap->sites, i));
    struct gauge whole = stream_process_memory(dumps->canvas->stream, process).heap;
    if (whole.peak)
        write_dump(dumps, heap, (struct dump){process, true, whole.peak_time_ns, time_ns});
    write_dump(dumps, heap, (struct dump){process, false, time_ns, time_ns});
}

static void end_process(struct heap_dumps *dumps, const struct event *event)
{
    struct process_heap *heap = heap_of(dumps, event->process);
    dump_process(dumps, event->process, event->time_ns);
    if (event->kind != EVENT_EXEC || !dumps->in_window) {
        g_clear_pointer(table_slot(dumps->heaps, event->process), free_heap);
        return;
    }
    for (unsigned i = 0; i < site_table_count(&heap->sites); i++) {
        struct dumped_site *site = site_table_at(&heap->sites, i);
        site->before = site->last.allocated;
    }
    site_totals_free(heap->totals);
    heap->totals = new_totals(dumps);
}

/* What is held at --from counts as allocated then, and what was freed before is forgotten. */
static void open_window(struct heap_dumps *dumps, const struct step *step)
{
    dumps->in_window = true;
    FOR_EACH_POINTER (struct process_heap, heap, dumps->heaps) {
        if (!heap)
            continue;
        site_totals_count_blocks(heap->totals, step, 1);
        for (unsigned i = 0; i < site_totals_count(heap->totals); i++) {
            struct site held = site_totals_at(heap->totals, i, SITE_HELD);
            ((struct dumped_site *)site_table_get(&heap->sites, held.stack))->before = held.amount;
        }
    }
}

static void take_steps(void *state, const struct step *steps, size_t count)
{
    struct heap_dumps *dumps = state;
    for (const struct step *step = steps; step < steps + count; step++) {
        const struct event *event = step->event;
        if (step_is_left_over(step) || step->flags & STEP_CHANGES_MAPPED)
            continue;
        if (step->flags & STEP_CHANGES_HEAP)
            site_totals_count_blocks(heap_of(dumps, event->process)->totals, step, 1);
        else if (step->flags & STEP_OPENS_WINDOW)
            open_window(dumps, step);
        else if (event_is(event, ENDS_PROCESS))
            end_process(dumps, event);
        else if (event->kind == EVENT_PROCESS_START) /* so that a parent's image comes first */
            canvas_process(dumps->canvas, event->process);
    }
}

struct heap_dumps *heap_dumps_new(struct canvas *canvas, struct packets *packets)
{
    struct owner *owner = stream_owner(canvas->stream);
    struct heap_dumps *dumps = owned_new(owner, struct heap_dumps);
    *dumps = (struct heap_dumps){
        .canvas = canvas,
        .packets = packets,
        .stacks = interned_stacks_new(packets, canvas->symbols),
        .heaps = owned_pointers(owner, free_heap),
        .in_window = canvas->in_window,
    };
    stream_add_consumer_of(canvas->stream, OF_HEAP_BY_STACK, take_steps, dumps);
    return dumps;
}

void heap_dumps_finish(struct heap_dumps *dumps)
{
    for (uint32_t id = 0; id < dumps->heaps->len; id++)
        dump_process(dumps, id, stream_times(dumps->canvas->stream).to_ns);
}
