#include "reader/analyses/latency/collector_times.h"

#include "reader/base/containers.h"

/* No pause has anywhere near this many others within it. */
enum { MOST_DOUBTFUL = 256 };

enum role {
    ROLE_NONE,
    ROLE_PAUSE,
    ROLE_MINOR,
    ROLE_PROMOTED,
    ROLE_MAJOR,
    ROLE_TERMINATE,
    ROLE_STOP
};

struct domain_record {
    struct domain_time time; /* without the doubtful pauses */
    bool shown;
    bool stopped;     /* the runtime then begins a phase in which it closes its ring */
    uint64_t last_ns; /* 0 unless it has been observed since then */
    /* struct stretch_of_time: the pauses since a gap, which may yet prove to lie within one whose
     * beginning was lost. NULL if there is no doubt. */
    GArray *doubtful;
};

struct collector_times {
    const struct trace *trace;
    GPtrArray *by_thread; /* struct domain_record, or NULL */
    GArray *roles;        /* enum role, by name */
    struct histogram pauses;
    struct collector_figures totals;
    pause_visitor *observer; /* or NULL */
    void *observer_state;
};

static enum role find_role(const struct name *name)
{
    static const struct {
        const char *text;
        enum role role;
    } roles[] = {
        {"major", ROLE_PAUSE},
        {"stw_leader", ROLE_PAUSE},
        {"interrupt_remote", ROLE_PAUSE},
        {"minor_allocated", ROLE_MINOR},
        {"minor_promoted", ROLE_PROMOTED},
        {"major_allocated_words", ROLE_MAJOR},
        {"domain_terminate", ROLE_TERMINATE},
        {"ring_stop", ROLE_STOP},
    };
    for (size_t i = 0; name->category == CATEGORY_COLLECTOR && i < G_N_ELEMENTS(roles); i++)
        if (g_str_equal(name->text, roles[i].text))
            return roles[i].role;
    return ROLE_NONE;
}

static enum role role_of(struct collector_times *times, uint32_t name)
{
    while (times->roles->len <= name) {
        enum role role = find_role(trace_name(times->trace, times->roles->len));
        g_array_append_val(times->roles, role);
    }
    return g_array_index(times->roles, enum role, name);
}

static struct domain_record *record_of(struct collector_times *times, uint32_t thread)
{
    void **slot = table_slot(times->by_thread, thread);
    if (!*slot) {
        struct domain_record *record = *slot = g_new0(struct domain_record, 1);
        record->time.thread = trace_thread(times->trace, thread);
    }
    return *slot;
}

static void count_pause(struct histogram *pauses, struct domain_time *time, uint64_t duration_ns)
{
    histogram_add(pauses, duration_ns);
    time->pauses++;
    time->pause_ns += duration_ns;
}

static void count_doubtful(struct histogram *pauses, struct domain_time *time,
                           const GArray *doubtful)
{
    for (guint i = 0; doubtful && i < doubtful->len; i++)
        count_pause(pauses, time, g_array_index(doubtful, struct stretch_of_time, i).duration_ns);
}

static void visit_pauses(const GArray *pauses, pause_visitor *visit, void *state)
{
    for (guint i = 0; visit && pauses && i < pauses->len; i++)
        visit(state, g_array_index(pauses, struct stretch_of_time, i));
}

static void announce(const struct collector_times *times, struct stretch_of_time pause)
{
    if (times->observer)
        times->observer(times->observer_state, pause);
}

static void end_doubt(struct collector_times *times, struct domain_record *record)
{
    count_doubtful(&times->pauses, &record->time, record->doubtful);
    visit_pauses(record->doubtful, times->observer, times->observer_state);
    g_clear_pointer(&record->doubtful, g_array_unref);
}

bool collector_times_is_pause(struct collector_times *times, const struct span *span)
{
    if (role_of(times, span->name) != ROLE_PAUSE)
        return false;
    /* Bounded, since a damaged trace can nest without end. */
    unsigned steps = 0;
    for (span = span->parent; span && steps < MOST_DOUBTFUL; span = span->parent, steps++)
        if (role_of(times, span->name) == ROLE_PAUSE)
            return false;
    return true;
}

static void take_span(void *state, struct span *span)
{
    struct collector_times *times = state;
    if (!span->shown || !collector_times_is_pause(times, span))
        return;
    struct domain_record *record = record_of(times, span->thread);
    struct stretch_of_time pause = stretch_of_span(span);
    if (pause.is_cut) {
        times->totals.cut_pauses += !record->stopped;
        if (!record->stopped)
            announce(times, pause);
        if (span->cut == SPAN_NO_BEGINNING && record->doubtful)
            g_array_set_size(record->doubtful, 0);
    } else if (!record->doubtful) {
        count_pause(&times->pauses, &record->time, pause.duration_ns);
        announce(times, pause);
    } else if (g_array_append_val(record->doubtful, pause)->len == MOST_DOUBTFUL) {
        end_doubt(times, record);
    }
}

static void take_counter(struct collector_figures *totals, enum role role, uint64_t value)
{
    totals->minor_bytes += role == ROLE_MINOR ? value : 0;
    totals->promoted_bytes += role == ROLE_PROMOTED ? value : 0;
    totals->major_bytes += role == ROLE_MAJOR ? value * sizeof(void *) : 0;
    totals->has_major |= role == ROLE_MAJOR;
}

static void take_step(void *state, const struct step *step)
{
    struct collector_times *times = state;
    const struct event *event = step->event;
    if ((!event_has_name(event) && event->kind != EVENT_LOST) ||
        !thread_is_domain(trace_thread(times->trace, event->thread)))
        return;
    struct domain_record *record = record_of(times, event->thread);
    if (event->kind == EVENT_LOST) {
        times->totals.has_gaps |= (step->flags & STEP_SHOWN) != 0;
        end_doubt(times, record);
        record->doubtful = g_array_new(false, false, sizeof(struct stretch_of_time));
        record->last_ns = 0;
    } else if (step->flags & STEP_SHOWN) {
        enum role role = role_of(times, event->name_id);
        record->shown = true;
        record->stopped |= role == ROLE_STOP;
        record->time.observed_ns += record->last_ns ? event->time_ns - record->last_ns : 0;
        record->last_ns = role == ROLE_TERMINATE ? 0 : event->time_ns;
        if (event->kind == EVENT_COUNTER)
            take_counter(&times->totals, role, (uint64_t)event->counter.value);
    }
}

static void free_record(void *data)
{
    struct domain_record *record = data;
    if (record && record->doubtful)
        g_array_unref(record->doubtful);
    g_free(record);
}

struct collector_times *collector_times_new(struct stream *stream)
{
    struct owner *owner = stream_owner(stream);
    struct collector_times *times = owned_new(owner, struct collector_times);
    own(owner, &times->pauses, (GDestroyNotify)histogram_clear);
    times->trace = stream_trace(stream);
    times->by_thread = owned_pointers(owner, free_record);
    times->roles = owned_array(owner, sizeof(enum role));
    stream_follow_spans(
        stream, &(struct span_observer){
                    .end = take_span, .step = take_step, .needs_only_spans = true, .state = times});
    return times;
}

void collector_times_observe(struct collector_times *times, pause_visitor *observer, void *state)
{
    times->observer = observer;
    times->observer_state = state;
}

void collector_times_visit_doubtful(const struct collector_times *times, pause_visitor *visit,
                                    void *state)
{
    FOR_EACH_POINTER (const struct domain_record, record, times->by_thread)
        if (record && record->shown)
            visit_pauses(record->doubtful, visit, state);
}

struct collector_figures collector_figures(const struct collector_times *times)
{
    struct collector_figures figures = times->totals;
    g_autofree struct histogram *pauses = g_new0(struct histogram, 1);
    histogram_merge(pauses, &times->pauses);
    figures.major_bytes = MAX(figures.major_bytes, figures.promoted_bytes);
    figures.has_gaps |= times->trace->damaged;
    figures.domains = g_array_new(false, false, sizeof(struct domain_time));
    FOR_EACH_POINTER (const struct domain_record, record, times->by_thread) {
        if (!record || !record->shown)
            continue;
        struct domain_time time = record->time;
        count_doubtful(pauses, &time, record->doubtful);
        g_array_append_val(figures.domains, time);
    }
    figures.pauses = histogram_distribution(pauses);
    histogram_clear(pauses);
    return figures;
}
