#include "reader/analyses/reachability/scans.h"

#include "reader/analyses/amount.h"
#include "reader/base/containers.h"
#include "reader/base/units.h"

static void free_scan(void *scan)
{
    g_array_unref(((struct scan *)scan)->findings);
    g_free(scan);
}

void scans_init(struct scans *scans, struct stream *stream)
{
    struct owner *owner = stream_owner(stream);
    *scans = (struct scans){stream, owned_table(owner, NULL, NULL, NULL, free_scan),
                            owned_table(owner, NULL, NULL, NULL, free_scan),
                            owned_table(owner, NULL, NULL, NULL, free_scan)};
}

static void add_finding(struct scan *scan, struct filter *filter, struct event event)
{
    if (event.kind != EVENT_HOLDER && !filter_takes_block(filter, event.found.size, event.stack)) {
        if (event.kind != EVENT_HELD)
            return;
        event.found.count = 0;
    }
    if (event.kind == EVENT_UNREACHABLE)
        amount_add(&scan->unreachable, event_found_amount(&event));
    else if (event.kind == EVENT_UNJOINED_THREADS)
        scan->unjoined_threads += event.found.count;
    g_array_append_val(scan->findings, event);
}

static struct scan *scan_in(GHashTable *table, uint32_t process)
{
    struct scan *scan = g_hash_table_lookup(table, GUINT_TO_POINTER(process));
    if (!scan) {
        scan = g_new(struct scan, 1);
        *scan = (struct scan){.flags = SCAN_WAS_MADE | SCAN_AT_EXIT,
                              .findings = g_array_new(false, false, sizeof(struct event))};
        g_hash_table_insert(table, GUINT_TO_POINTER(process), scan);
    }
    return scan;
}

void scans_take(struct scans *scans, const struct event *event)
{
    if (!event_is(event, OF_SCAN))
        return;
    void *key = GUINT_TO_POINTER(event->process);
    struct scan *scan = scan_in(event->flags & EVENT_OWN_COUNT ? scans->own_counts : scans->partial,
                                event->process);
    if (event->kind != EVENT_SCAN) {
        struct event finding = *event;
        if (event->kind == EVENT_UNREACHABLE && event->flags & EVENT_INDIRECT)
            finding.found.leaders_stack = scan->leaders_stack;
        else if (event->kind == EVENT_UNREACHABLE)
            scan->leaders_stack = event->stack;
        add_finding(scan, stream_filter(scans->stream), finding);
        return;
    }
    scan->flags = (unsigned)event->scan.flags;
    scan->refusal = trace_string(stream_trace(scans->stream), (uint32_t)event->scan.refusal);
    scan->stopped_ns = event->scan.stopped_ns;
    g_hash_table_steal(scans->partial, key);
    g_hash_table_insert(scans->whole, key, scan);
}

static const char *why_not_scanned(const struct stream *stream, const struct process *process)
{
    if (!stream_coverage(stream, process->id).ended)
        return "it has not ended; 'report --by unreachable -p PID' scans it";
    if (process->end == END_EXEC)
        return "it executed another program";
    if (process->end == END_SIGNAL)
        return "it was killed";
    if (process->end == END_DETACHED)
        return "it was detached";
    if (process->end != END_EXIT)
        return "it ended abruptly";
    return "it did not wait at its exit, as it does under '-- PROGRAM'";
}

const struct scan *scans_find(const struct scans *scans, uint32_t process,
                              enum inspection_goal goal, const char **reason)
{
    const struct scan *scan = g_hash_table_lookup(scans->whole, GUINT_TO_POINTER(process));
    const struct filter *filter = stream_filter(scans->stream);
    *reason = NULL;
    if (!scan)
        *reason =
            why_not_scanned(scans->stream, trace_process(stream_trace(scans->stream), process));
    else if (!(scan->flags & SCAN_WAS_MADE))
        *reason = scan->refusal;
    else if (stream_process_trust(scans->stream, process).gaps & GAP_DAMAGED)
        *reason = "its trace is damaged";
    else if (!filter_can_judge_findings(filter))
        *reason =
            "a scan knows malloc's blocks by stack and size only, and the filters ask for more";
    else if (goal == INSPECT_HOLDERS && !(scan->flags & SCAN_HAS_HOLDERS))
        *reason = "its holders were not kept";
    return *reason ? NULL : scan;
}

const struct scan *scans_find_own_count(const struct scans *scans, uint32_t process)
{
    return g_hash_table_lookup(scans->own_counts, GUINT_TO_POINTER(process));
}

/* An image that an exec has replaced has lost nothing. */
static bool counts_in_sums(const struct scans *scans, uint32_t process)
{
    const struct process *known = trace_process(stream_trace(scans->stream), process);
    struct coverage coverage = stream_coverage(scans->stream, process);
    return coverage.selected && !known->untraced && !(coverage.ended && known->end == END_EXEC);
}

static void survey_one(struct scan_survey *survey, const struct scans *scans, uint32_t process,
                       enum inspection_goal goal)
{
    const char *reason;
    const struct scan *scan = scans_find(scans, process, goal, &reason);
    const struct process *known = trace_process(stream_trace(scans->stream), process);
    unsigned missed = scan ? scan->parts_missed : (unsigned)process_count(known);
    /* A sum has no pid to give as an example. */
    if (missed && (!survey->missed || process_is_sum(survey->first_missed))) {
        survey->reason = scan ? scan->refusal : reason;
        survey->first_missed = known;
    }
    survey->missed += missed;
    if (!scan)
        return;
    survey->scanned += process_is_sum(known) ? scan->parts_scanned : 1;
    survey->is_cautious |= (scan->flags & SCAN_IS_CAUTIOUS) != 0;
    survey->was_running |= !(scan->flags & SCAN_AT_EXIT);
    survey->longest_stop_ns = MAX(survey->longest_stop_ns, scan->stopped_ns);
    amount_add(&survey->unreachable, scan->unreachable);
    survey->unjoined_threads += scan->unjoined_threads;
}

struct scan_survey scans_survey_process(const struct scans *scans, uint32_t process)
{
    struct scan_survey survey = {0};
    survey_one(&survey, scans, process, INSPECT_UNREACHABLE);
    return survey;
}

struct scan_survey scans_survey(const struct scans *scans, enum inspection_goal goal)
{
    struct scan_survey survey = {0};
    for (uint32_t id = 0; id < stream_trace(scans->stream)->processes->len; id++)
        if (counts_in_sums(scans, id))
            survey_one(&survey, scans, id, goal);
    if (!survey.scanned && !survey.missed)
        survey.reason = "no process that was traced and selected is left to scan";
    return survey;
}

char *scan_survey_caveat(const struct scan_survey *survey)
{
    if (survey->missed && survey->missed + survey->scanned > 1)
        return g_strdup_printf(
            "%s of %s processes had no scan, such as %s (pid %d): %s.",
            format_count(survey->missed).text, format_count(survey->missed + survey->scanned).text,
            survey->first_missed->command, survey->first_missed->pid, survey->reason);
    if (survey->reason)
        return g_strdup_printf("There was no scan for leaks: %s.", survey->reason);
    if (survey->is_cautious)
        return g_strdup("The heap has blocks that were not traced, such as those from before a "
                        "fork, or Python's small objects without PYTHONMALLOC=malloc. They could "
                        "not be told from freed memory, which may hide a leak.");
    return NULL;
}

char *scan_survey_describe_stop(const struct scan_survey *survey)
{
    if (!survey->was_running)
        return g_strdup("");
    return g_strdup_printf(survey->scanned > 1 ? " Each process was stopped for at most %s."
                                               : " The process was stopped for %s.",
                           format_duration(survey->longest_stop_ns).text);
}

GPtrArray *scans_list(const struct scans *scans, enum inspection_goal goal)
{
    GPtrArray *list = g_ptr_array_new();
    for (uint32_t id = 0; id < stream_trace(scans->stream)->processes->len; id++) {
        const char *reason;
        const struct scan *scan = scans_find(scans, id, goal, &reason);
        if (scan && counts_in_sums(scans, id))
            g_ptr_array_add(list, (void *)scan);
    }
    return list;
}

static int compare_findings(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    int order = larger_first((uint64_t)a->stack << 16 | a->kind << 8 | a->flags,
                             (uint64_t)b->stack << 16 | b->kind << 8 | b->flags);
    if (!order && a->flags & EVENT_INDIRECT)
        order = larger_first(a->found.leaders_stack, b->found.leaders_stack);
    return order ? order : larger_first(a->found.size, b->found.size);
}

static void join_findings(void *kept, const void *repeat)
{
    struct event *sum = kept;
    const struct event *part = repeat;
    sum->found.count += part->found.count;
    if (!(sum->flags & EVENT_INDIRECT))
        sum->found.kept_bytes += part->found.kept_bytes;
}

static void add_to_sum(struct scans *scans, struct scan *sum, uint32_t process)
{
    const char *reason;
    const struct scan *part = scans_find(scans, process, INSPECT_UNREACHABLE, &reason);
    if (!part) {
        sum->parts_missed++;
        sum->refusal = reason;
        return;
    }
    sum->parts_scanned++;
    sum->flags |= part->flags & SCAN_IS_CAUTIOUS;
    FOR_EACH (const struct event, event, part->findings)
        if (event->kind != EVENT_HOLDER && event->kind != EVENT_HELD)
            add_finding(sum, stream_filter(scans->stream), *event);
    array_sort_unique(sum->findings, compare_findings, join_findings);
}

void scans_follow_merge(struct scans *scans, const struct merge *merge)
{
    for (uint32_t id = 0; id < merge->process_count; id++) {
        if (!merge_takes_process(merge, id))
            continue;
        struct scan *sum = scan_in(scans->whole, merge->process_heirs[id]);
        if (trace_process(stream_trace(scans->stream), id)->end != END_EXEC)
            add_to_sum(scans, sum, id);
        g_hash_table_remove(scans->whole, GUINT_TO_POINTER(id));
        g_hash_table_remove(scans->partial, GUINT_TO_POINTER(id));
        g_hash_table_remove(scans->own_counts, GUINT_TO_POINTER(id));
    }
}
