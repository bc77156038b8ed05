#include "reader/exports/perfetto_heap.h"

#include "reader/analyses/amount.h"
#include "reader/analyses/gauge.h"
#include "reader/analyses/site_table.h"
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

/* As in site_totals.c, a site saves its state just before its first change after a peak. */
struct dumped_site {
    struct turnover now, at_peak;
    uint64_t saved_at;
};

/* It passes from image to image, as the pid does. */
struct process_heap {
    struct site_table sites; /* struct dumped_site */
    struct gauge whole;
    uint64_t peak_number;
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
    if (heap)
        site_table_clear(&heap->sites);
    g_free(heap);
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
        site_table_init(&heap->sites, sizeof(struct dumped_site));
    }
    heap->dumped = false;
    return *table_slot(dumps->heaps, id) = heap;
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
        for (; i < end; i++) {
            const struct dumped_site *site = site_table_at(&heap->sites, i);
            bool was_saved = dump.is_of_peak && site->saved_at == heap->peak_number;
            add_sample(message, site_table_stack_at(&heap->sites, i),
                       was_saved ? site->at_peak : site->now);
        }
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
    for (unsigned i = 0; i < site_table_count(&heap->sites); i++)
        intern_stack(dumps->stacks, site_table_stack_at(&heap->sites, i));
    if (heap->whole.peak)
        write_dump(dumps, heap, (struct dump){process, true, heap->whole.peak_time_ns, time_ns});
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
        site->now.freed = site->now.allocated;
    }
    heap->whole = (struct gauge){0};
    heap->peak_number++;
}

/* What is held at --from counts as allocated then, and what was freed before is forgotten. */
static void open_window(struct heap_dumps *dumps, uint64_t time_ns)
{
    dumps->in_window = true;
    for (unsigned id = 0; id < dumps->heaps->len; id++) {
        struct process_heap *heap = g_ptr_array_index(dumps->heaps, id);
        if (!heap)
            continue;
        for (unsigned i = 0; i < site_table_count(&heap->sites); i++) {
            struct dumped_site *site = site_table_at(&heap->sites, i);
            amount_subtract(&site->now.allocated, site->now.freed);
            site->now.freed = (struct amount){0};
        }
        gauge_forget_peak(&heap->whole, time_ns);
        heap->peak_number++;
    }
}

static inline struct turnover *turnover_to_change(struct process_heap *heap, uint32_t stack)
{
    struct dumped_site *site = site_table_get(&heap->sites, stack);
    if (site->saved_at != heap->peak_number) {
        site->saved_at = heap->peak_number;
        site->at_peak = site->now;
    }
    return &site->now;
}

static inline void count_blocks(struct process_heap *heap, const struct step *step)
{
    if (step->flags & STEP_REMOVES_BLOCK) {
        struct amount amount = amount_removed_by(step);
        amount_add(&turnover_to_change(heap, step->released.stack)->freed, amount);
        gauge_remove(&heap->whole, amount.bytes);
    }
    if (step->flags & STEP_ADDS_BLOCK) {
        struct amount amount = amount_added_by(step);
        amount_add(&turnover_to_change(heap, step->event->stack)->allocated, amount);
        heap->peak_number += gauge_add(&heap->whole, amount.bytes, step->event->time_ns);
    }
}

static void take_steps(void *state, const struct step *steps, size_t count)
{
    struct heap_dumps *dumps = state;
    for (const struct step *step = steps; step < steps + count; step++) {
        const struct event *event = step->event;
        if (step->flags & (STEP_LEFT_OVER | STEP_REMOVES_MAPPING))
            continue;
        if (step->flags & (STEP_ADDS_BLOCK | STEP_REMOVES_BLOCK))
            count_blocks(heap_of(dumps, event->process), step);
        else if (step->flags & STEP_OPENS_WINDOW)
            open_window(dumps, event->time_ns);
        else if (event->kind == EVENT_EXEC || event->kind == EVENT_PROCESS_EXIT)
            end_process(dumps, event);
        else if (event->kind == EVENT_PROCESS_START) /* so that a parent's image comes first */
            canvas_process(dumps->canvas, event->process);
    }
}

struct heap_dumps *heap_dumps_new(struct canvas *canvas, struct packets *packets)
{
    struct heap_dumps *dumps = g_new(struct heap_dumps, 1);
    *dumps = (struct heap_dumps){
        .canvas = canvas,
        .packets = packets,
        .stacks = interned_stacks_new(packets, canvas->symbols),
        .heaps = g_ptr_array_new_with_free_func(free_heap),
        .in_window = canvas->in_window,
    };
    stream_add_consumer(canvas->stream, take_steps, dumps);
    return dumps;
}

void heap_dumps_finish(struct heap_dumps *dumps)
{
    for (uint32_t id = 0; id < dumps->heaps->len; id++)
        dump_process(dumps, id, stream_times(dumps->canvas->stream).to_ns);
    g_ptr_array_unref(dumps->heaps);
    interned_stacks_free(dumps->stacks);
    g_free(dumps);
}
