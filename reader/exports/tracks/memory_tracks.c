#include "reader/exports/tracks/memory_tracks.h"

#include "reader/base/containers.h"

enum { SHORTEST_STRETCH_NS = 100 * 1000, STRETCHES_PER_AGE = 1000 };

enum level_kind { LEVEL_HEAP, LEVEL_MAPPED, LEVEL_RSS, LEVEL_COUNT };
enum rate_kind { RATE_CALLS, RATE_BYTES, RATE_COUNT };

struct point {
    uint64_t time_ns, value;
};

struct level {
    struct track *track; /* NULL until it is drawn */
    uint64_t value;
    bool changed; /* within this stretch */
    struct point lowest, highest, last, drawn;
};

struct rate {
    struct track *track;
    uint64_t sum, drawn;
};

struct process_memory {
    struct track *process;
    const char *caveat;
    bool ended, in_stretch;
    uint64_t first_ns, start_ns, end_ns; /* the last two are the stretch's */
    struct level levels[LEVEL_COUNT];
    struct rate rates[RATE_COUNT];
};

struct memory_tracks {
    struct canvas *canvas;
    uint64_t stretch_ns;
    bool every_change;
    GPtrArray *processes; /* struct process_memory or NULL, by id */
    GHashTable *counters; /* struct track, by pid and name */
};

const char *heap_caveat(const struct stream *stream, uint32_t process)
{
    enum certainty certainty = stream_process_heap_trust(stream, process).survivors;
    if (certainty == ANSWER_EXACT)
        return "";
    return certainty == ANSWER_ESTIMATED ? " (estimated)" : " (incomplete)";
}

/* The images of a process share their tracks. */
static struct track *counter_named(struct memory_tracks *tracks, struct track *process,
                                   const char *name, const char *caveat, enum counter_unit unit)
{
    g_autofree char *full_name = g_strconcat(name, caveat, NULL);
    g_autofree char *key = g_strdup_printf("%d %s", process->pid, full_name);
    struct track *track = g_hash_table_lookup(tracks->counters, key);
    if (!track) {
        track = canvas_add_counter(tracks->canvas, process, full_name, unit);
        g_hash_table_insert(tracks->counters, g_steal_pointer(&key), track);
    }
    return track;
}

static void draw_point(struct memory_tracks *tracks, struct process_memory *memory,
                       enum level_kind kind, struct point point)
{
    static const char *const names[] = {"heap", "mapped", "RSS"};
    struct level *level = &memory->levels[kind];
    if (point.value == level->drawn.value)
        return;
    if (!level->track)
        level->track = counter_named(tracks, memory->process, names[kind],
                                     kind == LEVEL_RSS ? "" : memory->caveat, COUNTS_BYTES);
    draw_value(tracks->canvas, level->track, point.time_ns, (int64_t)point.value);
    level->drawn = point;
}

static void draw_rate(struct memory_tracks *tracks, struct process_memory *memory,
                      enum rate_kind kind, struct point point)
{
    static const char *const names[] = {"allocations/s", "bytes allocated/s"};
    struct rate *rate = &memory->rates[kind];
    if (point.value == rate->drawn)
        return;
    if (!rate->track)
        rate->track =
            counter_named(tracks, memory->process, names[kind], memory->caveat, COUNTS_ANYTHING);
    draw_value(tracks->canvas, rate->track, point.time_ns, (int64_t)point.value);
    rate->drawn = point.value;
}

static void draw_stretch(struct memory_tracks *tracks, struct process_memory *memory)
{
    for (enum level_kind kind = 0; kind < LEVEL_COUNT; kind++) {
        struct level *level = &memory->levels[kind];
        if (!level->changed)
            continue;
        bool rose = level->lowest.time_ns <= level->highest.time_ns;
        draw_point(tracks, memory, kind, rose ? level->lowest : level->highest);
        draw_point(tracks, memory, kind, rose ? level->highest : level->lowest);
        draw_point(tracks, memory, kind, level->last);
        level->changed = false;
    }
    double seconds = (double)MAX(memory->end_ns - memory->start_ns, 1) / 1e9;
    for (enum rate_kind kind = 0; kind < RATE_COUNT; kind++) {
        double per_second = MIN((double)memory->rates[kind].sum / seconds + 0.5, 0x1p62);
        draw_rate(tracks, memory, kind, (struct point){memory->start_ns, (uint64_t)per_second});
        memory->rates[kind].sum = 0;
    }
}

static void rest_rates(struct memory_tracks *tracks, struct process_memory *memory)
{
    for (enum rate_kind kind = 0; kind < RATE_COUNT; kind++)
        draw_rate(tracks, memory, kind, (struct point){memory->end_ns, 0});
}

static void cut_stretch_short(struct memory_tracks *tracks, struct process_memory *memory,
                              uint64_t time_ns)
{
    if (!memory->in_stretch)
        return;
    memory->end_ns = CLAMP(time_ns, memory->start_ns + 1, memory->end_ns);
    draw_stretch(tracks, memory);
    rest_rates(tracks, memory);
    memory->in_stretch = false;
}

static void begin_stretch(struct memory_tracks *tracks, struct process_memory *memory,
                          uint64_t time_ns)
{
    if (!memory->first_ns)
        memory->first_ns = time_ns;
    uint64_t length_ns = MAX((time_ns - memory->first_ns) / STRETCHES_PER_AGE, SHORTEST_STRETCH_NS);
    if (tracks->stretch_ns)
        length_ns = MIN(tracks->stretch_ns, UINT64_MAX - time_ns);

    bool follows_on = memory->in_stretch && time_ns - memory->end_ns < length_ns;
    if (memory->in_stretch)
        draw_stretch(tracks, memory);
    if (!follows_on)
        rest_rates(tracks, memory);
    memory->start_ns = follows_on ? memory->end_ns : time_ns;
    memory->end_ns = memory->start_ns + length_ns;
    memory->in_stretch = true;
}

static inline void note_level(struct memory_tracks *tracks, struct process_memory *memory,
                              enum level_kind kind, uint64_t time_ns)
{
    if (G_UNLIKELY(!tracks->canvas->in_window))
        return;
    if (G_UNLIKELY(!memory->in_stretch || time_ns >= memory->end_ns))
        begin_stretch(tracks, memory, time_ns);
    struct level *level = &memory->levels[kind];
    struct point point = level->last = (struct point){time_ns, level->value};
    if (tracks->every_change) {
        draw_point(tracks, memory, kind, point);
        return;
    }
    if (!level->changed || point.value < level->lowest.value)
        level->lowest = point;
    if (!level->changed || point.value > level->highest.value)
        level->highest = point;
    level->changed = true;
}

static void note_levels(struct memory_tracks *tracks, struct process_memory *memory,
                        uint64_t time_ns)
{
    for (enum level_kind kind = 0; kind < LEVEL_COUNT; kind++)
        note_level(tracks, memory, kind, time_ns);
}

/* A viewer carries a counter's last value on for ever, so a track that is left falls to zero. */
static void leave_tracks(struct memory_tracks *tracks, struct process_memory *memory,
                         uint64_t time_ns)
{
    cut_stretch_short(tracks, memory, time_ns);
    for (enum level_kind kind = 0; kind < LEVEL_COUNT; kind++) {
        if (kind != LEVEL_RSS || memory->ended)
            draw_point(tracks, memory, kind, (struct point){time_ns, 0});
        memory->levels[kind].track = NULL;
    }
    for (enum rate_kind kind = 0; kind < RATE_COUNT; kind++)
        memory->rates[kind].track = NULL;
}

static void set_level(struct memory_tracks *tracks, struct process_memory *memory,
                      enum level_kind kind, const struct step *step)
{
    memory->levels[kind].value = step->levels.process;
    note_level(tracks, memory, kind, step->event->time_ns);
}

static void check_caveat(struct memory_tracks *tracks, struct process_memory *memory,
                         const struct event *event)
{
    const char *caveat = heap_caveat(tracks->canvas->stream, event->process);
    if (g_str_equal(caveat, memory->caveat))
        return;
    leave_tracks(tracks, memory, event->time_ns);
    memory->caveat = caveat;
    note_levels(tracks, memory, event->time_ns);
}

static void open_window(struct memory_tracks *tracks, uint64_t time_ns)
{
    FOR_EACH_POINTER (struct process_memory, memory, tracks->processes)
        if (memory && !memory->ended)
            note_levels(tracks, memory, time_ns);
}

static struct process_memory *memory_of(struct memory_tracks *tracks, uint32_t process)
{
    void **slot = table_slot(tracks->processes, process);
    if (G_UNLIKELY(!*slot)) {
        struct process_memory *memory = *slot = g_new0(struct process_memory, 1);
        memory->process = canvas_process(tracks->canvas, process);
        memory->caveat = heap_caveat(tracks->canvas->stream, process);
    }
    return *slot;
}

static void take_step(struct memory_tracks *tracks, const struct step *step)
{
    const struct event *event = step->event;
    if (G_UNLIKELY(step->flags & STEP_OPENS_WINDOW || step_is_left_over(step))) {
        if (step->flags & STEP_OPENS_WINDOW)
            open_window(tracks, event->time_ns);
        return;
    }
    struct process_memory *memory = memory_of(tracks, event->process);
    if (event->kind == EVENT_LOST || event->kind == EVENT_MODE ||
        event->kind == EVENT_LIVE_SAMPLE || event->kind == EVENT_LEDGER)
        check_caveat(tracks, memory, event);
    if (step->flags & STEP_CHANGES_HEAP) {
        set_level(tracks, memory, LEVEL_HEAP, step);
    } else if (step->flags & STEP_CHANGES_MAPPED) {
        set_level(tracks, memory, LEVEL_MAPPED, step);
    } else if (event_is(event, ENDS_PROCESS)) {
        memory->ended = true;
        leave_tracks(tracks, memory, event->time_ns);
    } else if (step->flags & STEP_SETS_RSS) {
        set_level(tracks, memory, LEVEL_RSS, step);
    }
    if (step->flags & STEP_ALLOCATION) {
        memory->rates[RATE_CALLS].sum += step->added.blocks;
        memory->rates[RATE_BYTES].sum += step->added.bytes;
    }
}

void memory_tracks_finish(struct memory_tracks *tracks, uint64_t time_ns)
{
    for (unsigned id = 0; id < tracks->processes->len; id++)
        if (g_ptr_array_index(tracks->processes, id))
            cut_stretch_short(tracks, g_ptr_array_index(tracks->processes, id), time_ns);
}

struct memory_tracks *memory_tracks_new(struct canvas *canvas, uint64_t stretch_ns,
                                        bool every_change)
{
    struct owner *owner = stream_owner(canvas->stream);
    struct memory_tracks *tracks = owned_new(owner, struct memory_tracks);
    *tracks = (struct memory_tracks){
        .canvas = canvas,
        .stretch_ns = stretch_ns,
        .every_change = every_change,
        .processes = owned_pointers(owner, g_free),
        .counters = owned_table(owner, g_str_hash, g_str_equal, g_free, NULL),
    };
    return tracks;
}

void memory_tracks_take(void *tracks, const struct step *steps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        take_step(tracks, &steps[i]);
}
