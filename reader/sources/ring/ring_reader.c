#include "reader/sources/ring/ring_reader.h"

#include <string.h>

#include "reader/base/order.h"
#include "reader/base/text.h"
#include "reader/sources/ring/diagnosis.h"
#include "reader/sources/ring/library_heaps.h"
#include "reader/sources/ring/obstacles.h"
#include "ringbuf/system/clock.h"

enum {
    EVENTS_AT_ONCE = 512,
    LIVE_CHECK_INTERVAL_NS = 50000000,
};

/* For an event of the process as a whole. */
static struct event *add_event(struct ring_reader *reader, enum event_kind kind)
{
    return event_buffer_add(ring_reader_events(reader), kind,
                            reader->translator.threads.main_thread);
}

static struct process *add_process(struct trace *trace, const struct ring_entry *entry,
                                   const struct ring_header *header, uint32_t parent)
{
    const char *name = entry->argv[0] && *entry->argv[0] ? entry->argv[0] : entry->executable;

    struct process *process = trace_add_process(trace);
    process->parent = parent;
    process->origin = entry->origin;
    process->pid = header->identity.process.pid;
    process->ppid = ring_identity_ppid(&header->identity);
    process->command = trace_keep_string(trace, path_last_component(name));
    process->executable = trace_keep_string(trace, entry->executable);
    g_strfreev(process->argv);
    process->argv = g_strdupv(entry->argv);
    process->start_mode = header->start_mode;
    process->clock = header->clock;
    process->sample_bytes = header->sample_bytes;
    process->timed = header->timed != 0;
    process->joined = header->is_attached;
    process->no_fatal_free = entry->end == END_EXIT || entry->end == END_EXEC;
    process->untraced = obstacle_in(trace, header, process->executable);
    process->exit_status = -1;
    return process;
}

struct ring_reader *ring_reader_open(struct trace *trace, const struct ring_entry *entry,
                                     struct ring_file *file, uint32_t parent,
                                     struct expected_children *children, bool is_recorder)
{
    const struct ring_header *header = &file->view.checked;
    struct process *process = add_process(trace, entry, header, parent);
    struct ring_reader *reader = g_new(struct ring_reader, 1);
    *reader = (struct ring_reader){.process = process, .entry = entry, .file = file};
    translator_init(&reader->translator, trace, process->id, file, children);
    merger_init(&reader->merger, file, &reader->translator, is_recorder);
    ledger_feed_init(&reader->ledger, &reader->translator, file, is_recorder);
    process->clock_cost_ns = (uint32_t)timebase_duration_ns(&ring_reader_events(reader)->timebase,
                                                            header->empty_duration);

    struct ring_identity identity = ring_file_identity(file);
    process->start_ns = identity.start_ns;
    trace_anchor_wall_time(trace, identity.start_ns,
                           (int64_t)((uint64_t)identity.start_wall_ns - identity.start_ns));
    add_event(reader, EVENT_PROCESS_START);
    expected_children_note_image(children, process, scoped_pid_of(&identity.process));
    return reader;
}

void ring_reader_close(struct ring_reader *reader)
{
    ledger_feed_clear(&reader->ledger);
    g_clear_pointer(&reader->findings, g_array_unref);
    merger_clear(&reader->merger);
    translator_clear(&reader->translator);
    ring_file_close(reader->file);
    g_free(reader);
}

static void subtract_baseline(const struct process_totals *baseline, struct process_totals *totals)
{
    totals->allocations -= baseline->allocations;
    totals->frees -= baseline->frees;
    totals->bytes_allocated -= baseline->bytes_allocated;
    for (size_t i = 0; i < SIZE_CLASS_COUNT; i++)
        totals->size_classes[i] -= baseline->size_classes[i];
    totals->threads -= baseline->threads;
    totals->missed_samples -= baseline->missed_samples;
    totals->recorder_waits -= baseline->recorder_waits;
    totals->recorder_wait_ns -= baseline->recorder_wait_ns;
}

static void update_totals(struct ring_reader *reader)
{
    const struct ring_header *header = reader->file->view.header;
    struct process_totals *totals = &reader->process->totals;
    struct ring_sums sums = ring_view_sum_totals(&reader->file->view);
    totals->allocations = sums.allocations;
    totals->frees = sums.frees;
    totals->bytes_allocated = sums.bytes_allocated;
    memcpy(totals->size_classes, sums.size_classes, sizeof totals->size_classes);
    totals->threads = header->threads_started;
    totals->missed_samples = header->missed_samples;
    totals->recorder_waits = header->recorder_waits;
    totals->recorder_wait_ns = header->recorder_wait_ns;
    if (reader->process->joined)
        subtract_baseline(&reader->baseline, totals);
    else
        totals->peak_rss_bytes = MAX(totals->peak_rss_bytes, header->peak_rss_bytes);
}

static void judge_new_libraries(struct ring_reader *reader)
{
    ring_ref suspects = reader->file->view.header->heap_suspects;
    if (suspects == reader->heap_suspects)
        return;
    reader->heap_suspects = suspects;
    reader->process->libraries_with_heaps = libraries_with_heaps(
        reader->translator.trace, code_map_text(&reader->translator.code, suspects),
        reader->file->live ? ring_file_writer_pid(reader->file) : 0);
}

void ring_reader_read_killed(struct ring_reader *reader)
{
    expected_children_read_killed(reader->translator.children, &reader->file->view,
                                  &reader->newest_killed_child);
}

void ring_reader_begin_round(struct ring_reader *reader)
{
    g_assert(!reader->finished); /* it would end a second time */
    struct ring_file *file = reader->file;
    uint64_t now = ring_clock_ns(CLOCK_MONOTONIC);
    if (file->view.header->end || now - reader->live_checked_ns >= LIVE_CHECK_INTERVAL_NS ||
        expected_children_reaped_ns(reader->translator.children, reader->entry)) {
        file->live = ring_file_has_writer(file);
        reader->live_checked_ns = now;
        reader->seen_alive_ns = file->live ? now : reader->seen_alive_ns;
    }
    lanes_read_rows(&reader->merger.lanes);
    update_totals(reader);
    reader->process->untraced =
        obstacle_in(reader->translator.trace, file->view.header, reader->process->executable);
    judge_new_libraries(reader);
    reader->round_mode_word = file->view.header->mode_word;
    merger_begin_round(&reader->merger,
                       file->live ? ring_clock_horizon(file->view.header) : UINT64_MAX);
    ledger_feed_begin_round(&reader->ledger, reader->is_last_round);
    reader->findings_due = reader->findings ? reader->findings->len : 0;
    reader->round_done = false;
}

struct event *ring_reader_add_finding(struct ring_reader *reader, enum event_kind kind)
{
    if (!reader->findings)
        reader->findings = g_array_new(false, false, sizeof(struct event));
    struct event finding = {.process = reader->process->id,
                            .thread = reader->translator.threads.main_thread,
                            .kind = kind};
    g_array_append_val(reader->findings, finding);
    return &g_array_index(reader->findings, struct event, reader->findings->len - 1);
}

void ring_reader_deliver_findings(struct ring_reader *reader, guint most)
{
    if (!reader->findings)
        return;
    guint count = MIN(most, reader->findings->len);
    for (guint i = 0; i < count; i++) {
        struct event finding = g_array_index(reader->findings, struct event, i);
        struct event *event = add_event(reader, finding.kind);
        finding.time_ns = event->time_ns;
        *event = finding;
    }
    g_array_remove_range(reader->findings, 0, count);
    reader->findings_due = 0;
}

int ring_reader_older_first(const void *left, const void *right)
{
    return larger_first((*(struct ring_reader *const *)right)->process->start_ns,
                        (*(struct ring_reader *const *)left)->process->start_ns);
}

void ring_reader_add_end(struct ring_reader *reader)
{
    add_event(reader, reader->process->end == END_EXEC ? EVENT_EXEC : EVENT_PROCESS_EXIT);
}

/* A process that could not say when it ended lasts until it was first seen gone. */
static void date_silent_end(struct ring_reader *reader)
{
    struct process *process = reader->process;
    uint64_t alive_ns = MAX(process->end_ns, reader->seen_alive_ns);
    uint64_t gone_ns = expected_children_reaped_ns(reader->translator.children, reader->entry);
    if (reader->seen_alive_ns)
        gone_ns = gone_ns ? MIN(gone_ns, reader->live_checked_ns) : reader->live_checked_ns;
    if (!gone_ns)
        return;
    process->end_ns = timebase_reach(&ring_reader_events(reader)->timebase, gone_ns);
    process->end_doubt_ns = gone_ns > alive_ns ? gone_ns - alive_ns : 1;
}

static void finish(struct ring_reader *reader)
{
    const struct ring_header *header = reader->file->view.header;
    struct process *process = reader->process;
    g_assert(reader->merger.round_horizon == UINT64_MAX); /* or later events would be dropped */
    merger_deliver_fatal_frees(&reader->merger);
    process->end = reader->entry->has_successor ? END_EXEC : process_end_in_header(header);
    process->end_ns =
        timebase_reach(&ring_reader_events(reader)->timebase,
                       header->end ? ring_view_time(&reader->file->view, header->end_ns) : 0);
    if (process->end == END_UNKNOWN && !reader->file->is_undecided)
        date_silent_end(reader);
    else if (process->end == END_UNKNOWN)
        trace_note(
            reader->translator.trace,
            "a silent process of another container is taken to have ended, but may only be idle");
    if (process->end == END_EXIT)
        process->exit_status = header->exit_status;
    if (header->end == RING_EXECUTED) {
        g_autofree char *target = g_strndup(header->exec_target, sizeof header->exec_target);
        process->exec_target = trace_keep_string(reader->translator.trace, target);
    }
    expected_children_note_end(reader->translator.children, process, reader->entry,
                               header->exec_drops_preload);
    ring_reader_add_end(reader);
    reader->finished = true;
}

/* A counter's changes have no events if those were lost, or came before the reader or in a pause.
 */
static void add_counter_sums(struct ring_reader *reader)
{
    struct translator *translator = &reader->translator;
    const struct ring_header *header = translator->view->header;
    if (!translator->threads.has_new_loss && !(header->modes_used & 1U << MODE_PAUSED) &&
        !(reader->process->joined && !translator->user_events.sums))
        return;
    uint64_t time_ns = reader->file->live ? reader->live_checked_ns
                       : header->end      ? ring_view_time(translator->view, header->end_ns)
                                          : 0;
    translator->damaged |= !user_events_add_sums(&translator->user_events, &translator->events,
                                                 translator->threads.main_thread, time_ns,
                                                 translator->threads.has_new_loss);
}

static void end_round(struct ring_reader *reader)
{
    struct translator *translator = &reader->translator;
    reader->round_done = true;
    translator_follow_mode(translator, translator->threads.main_thread, reader->round_mode_word);
    if (translator->threads.has_new_loss) {
        explain_loss(&reader->merger, reader->process);
        live_samples_restate(translator);
    }
    ledger_feed_merge(&reader->ledger, true);
    add_counter_sums(reader);
    translator->threads.has_new_loss = false;
    ring_reader_deliver_findings(
        reader, reader->is_last_round || !reader->file->live ? G_MAXUINT : reader->findings_due);
    check_for_damage(&reader->merger, reader->process);
    if (!reader->file->live)
        finish(reader);
}

bool ring_reader_fill(struct ring_reader *reader)
{
    struct event_buffer *buffer = ring_reader_events(reader);
    if (!event_buffer_is_empty(buffer))
        return true;
    buffer->taken = buffer->count = 0;
    while (!buffer->count && !reader->round_done)
        if (merger_fill(&reader->merger, EVENTS_AT_ONCE))
            ledger_feed_merge(&reader->ledger, false);
        else
            end_round(reader);
    return buffer->count > 0;
}

/* The ring is read through: a killed process could not say when it ended, and events can follow the
 * moment at which another said so. */
static uint64_t last_event_time(const struct ring_entry *entry, struct ring_file *file)
{
    struct trace *trace = trace_new();
    struct expected_children *children = expected_children_new(trace);
    struct ring_reader *reader = ring_reader_open(trace, entry, file, NO_ID, children, false);
    ring_reader_begin_round(reader);
    while (ring_reader_fill(reader))
        event_buffer_discard(ring_reader_events(reader));
    uint64_t time_ns = ring_reader_events(reader)->timebase.last_ns;
    ring_reader_close(reader);
    expected_children_free(children);
    trace_free(trace);
    return time_ns;
}

uint64_t ring_end_time(const struct ring_entry *entry)
{
    struct ring_file *file = ring_file_open(entry->path, false, NULL, NULL);
    if (!file)
        return 0;
    if (!file->live)
        return last_event_time(entry, file);
    ring_file_close(file);
    return ring_clock_ns(CLOCK_MONOTONIC);
}
