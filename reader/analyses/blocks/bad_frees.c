#include "reader/analyses/blocks/bad_frees.h"

#include <signal.h>

/* The last free of each address, in a table where a collision forgets the older one. It covers
 * 8 MiB of heap without any, and its pages cost nothing until they are used. */
enum { SLOT_BITS = 18 };

/* An allocator that notices aborts at once. A few calls may follow, from a handler that prints. */
enum { MOST_CALLS_AFTER = 200 };

struct watched_process {
    uint64_t last_gap_ns;    /* an address may have been handed out unseen until then */
    struct bad_free suspect; /* the latest; its address is 0 if there is none */
};

struct bad_frees {
    const struct stream *stream;
    struct block_life *slots;
    GArray *processes;      /* struct watched_process, by id */
    uint32_t first_at_risk; /* of the processes; those before it cannot die in a free */
    unsigned suspects;      /* whose threads' calls are still being counted */
};

/* Neighbours in the heap are neighbours here, so this is as kind to the cache as the program. */
static inline struct block_life *slot_of(const struct bad_frees *frees, uint32_t process,
                                         uint64_t address)
{
    uint64_t region =
        (address >> (SLOT_BITS + 5) << 1 | (address >> 4 & 1)) + ((uint64_t)process << 32);
    uint64_t shift = region * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);
    return &frees->slots[((address >> 5) + shift) % (1 << SLOT_BITS)];
}

static struct watched_process *watched(const struct bad_frees *frees, uint32_t process)
{
    return &g_array_index(frees->processes, struct watched_process, process);
}

static void take_stray_free(struct bad_frees *frees, const struct step *step)
{
    const struct event *event = step->event;
    struct watched_process *process = watched(frees, event->process);
    uint64_t address = step_freed_address(step);
    const struct block_life *life = slot_of(frees, event->process, address);
    bool was_freed =
        life->block.address == address && life->end_ns >= process->last_gap_ns &&
        trace_thread(stream_trace(frees->stream), life->end_thread)->process == event->process;
    /* Otherwise the block may be one from before a fork or a gap. */
    if (!was_freed && !(step->flags & STEP_UNMATCHED))
        return;
    frees->suspects += !process->suspect.address;
    process->suspect = (struct bad_free){
        .kind = was_freed ? FREED_TWICE : FREED_NO_BLOCK,
        .address = address,
        .call = *event,
        .life = *life,
    };
}

static void follow_suspect(struct bad_frees *frees, const struct step *step)
{
    struct bad_free *suspect = &watched(frees, step->event->process)->suspect;
    const struct block *block = &step->released;
    if (!suspect->address)
        return;
    if (suspect->kind == FREED_NO_BLOCK && step->flags & STEP_REMOVES_BLOCK &&
        suspect->address - block->address < block->size &&
        block->time_ns <= suspect->call.time_ns) {
        suspect->kind = FREED_WITHIN_BLOCK;
        suspect->life = block_life_ended_by(step);
    }
    if (event_is_heap_call(step->event) && step->event->thread == suspect->call.thread &&
        ++suspect->calls_after > MOST_CALLS_AFTER) {
        suspect->address = 0;
        frees->suspects--;
    }
}

static void take_steps(void *state, const struct step *steps, size_t count)
{
    struct bad_frees *frees = state;
    const struct trace *trace = stream_trace(frees->stream);
    while (frees->first_at_risk < trace->processes->len &&
           trace_process(trace, frees->first_at_risk)->no_fatal_free)
        frees->first_at_risk++;
    if (frees->first_at_risk == trace->processes->len)
        return;
    g_array_set_size(frees->processes, trace->processes->len);
    for (const struct step *step = steps; step < steps + count; step++) {
        const struct event *event = step->event;
        if (G_UNLIKELY(frees->suspects) && !(step->flags & STEP_OPENS_WINDOW))
            follow_suspect(frees, step);
        if (step->flags & STEP_REMOVES_BLOCK && step->cause == CAUSE_CALL)
            *slot_of(frees, event->process, step->released.address) = block_life_ended_by(step);
        else if (G_LIKELY(step->flags & STEP_ADDS_BLOCK && !(step->flags & STEP_FREE)))
            continue;
        else if (step_is_stray_free(step))
            take_stray_free(frees, step);
        else if (event->kind == EVENT_LOST || event->kind == EVENT_MODE)
            watched(frees, event->process)->last_gap_ns = event->time_ns;
    }
}

struct bad_frees *bad_frees_new(struct stream *stream)
{
    struct owner *owner = stream_owner(stream);
    struct bad_frees *frees = owned_new(owner, struct bad_frees);
    *frees = (struct bad_frees){
        .stream = stream,
        .slots = own(owner, g_new0(struct block_life, 1 << SLOT_BITS), g_free),
        .processes = owned_array(owner, sizeof(struct watched_process)),
    };
    /* Another thread's block would be freed without a step. */
    if (!stream_filter(stream)->settings.threads)
        stream_add_consumer(stream, take_steps, frees);
    return frees;
}

/* Where no traced parent saw the signal, the free must be its thread's very last call. */
static bool died_in(const struct process *process, const struct bad_free *suspect)
{
    if (process->no_fatal_free)
        return false;
    if (process->end == END_UNKNOWN)
        return !process->damaged && !suspect->calls_after;
    int number = process->exit_status;
    return process->end == END_SIGNAL &&
           (number == SIGABRT || number == SIGSEGV || number == SIGBUS || number == SIGILL ||
            number == SIGTRAP);
}

GArray *bad_frees_list(const struct bad_frees *frees)
{
    GArray *list = g_array_new(false, false, sizeof(struct bad_free));
    for (uint32_t id = 0; id < frees->processes->len; id++) {
        const struct bad_free *suspect = &watched(frees, id)->suspect;
        if (suspect->address && stream_coverage(frees->stream, id).ended &&
            died_in(trace_process(stream_trace(frees->stream), id), suspect))
            g_array_append_vals(list, suspect, 1);
    }
    return list;
}
