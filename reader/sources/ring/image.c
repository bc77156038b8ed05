#include "reader/sources/ring/image.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader/base/units.h"
#include "reader/sources/ring/file_mappings.h"
#include "ringbuf/format/mode.h"
#include "ringbuf/system/clock.h"

enum {
    EVENTS_AT_ONCE = 512,
    LIVE_CHECK_INTERVAL_NS = 50000000,
    RSS_INTERVAL_NS = 20000000,
};

static const char *obstacle_reason(uint32_t obstacle)
{
    if (obstacle == RING_OWN_ALLOCATOR)
        return "its malloc comes before libtrace.so: it is linked into the executable, or "
               "earlier in LD_PRELOAD";
    if (obstacle == RING_SANITIZER)
        return "it is built with a sanitizer, which has its own allocator";
    return NULL;
}

static void note_missed_calls(struct trace *trace, const char *command, uint32_t call)
{
    if (call == CALL_JEMALLOC || call == CALL_MIMALLOC || call == CALL_TCMALLOC)
        trace_note(trace,
                   "%s calls %s's own functions, which were not traced: add libtrace-%s.so to "
                   "LD_PRELOAD, after libtrace.so",
                   command, trace_call_name(call), trace_call_name(call));
}

static struct process *add_process(struct image *image, uint32_t parent)
{
    const struct ring_entry *entry = image->entry;
    const struct ring_header *header = &image->file->view.checked;
    const char *name = entry->argv[0] && *entry->argv[0] ? entry->argv[0] : entry->executable;
    const char *last_slash = strrchr(name, '/');

    struct process *process = trace_add_process(image->trace);
    process->parent = parent;
    process->origin = entry->origin;
    process->pid = header->identity.process.pid;
    process->ppid = header->identity.parent.pid;
    process->command = trace_keep_string(image->trace, last_slash ? last_slash + 1 : name);
    process->executable = trace_keep_string(image->trace, entry->executable);
    g_strfreev(process->argv);
    process->argv = g_strdupv(entry->argv);
    process->start_ns = header->identity.start_ns;
    process->start_mode = header->start_mode;
    process->clock = header->clock;
    process->sample_bytes = header->sample_bytes;
    process->timed = header->timed != 0;
    process->clock_cost_ns =
        (uint32_t)timebase_duration_ns(&image->timebase, header->empty_duration);
    process->untraced = obstacle_reason(header->obstacle);
    process->exit_status = -1;
    note_missed_calls(image->trace, process->command, header->missed_calls);
    return process;
}

struct image *image_open(struct trace *trace, const struct ring_entry *entry,
                         struct ring_file *file, uint32_t parent,
                         struct expected_children *offspring, bool is_recorder)
{
    const struct ring_header *header = &file->view.checked;
    struct image *image = g_new0(struct image, 1);
    image->trace = trace;
    image->entry = entry;
    image->file = file;
    image->offspring = offspring;
    image->pending = g_ptr_array_new();
    image->loaded_modules = g_hash_table_new(NULL, NULL);
    image->file_mappings = file_mappings_new();
    image->may_have_grown = file->live;
    lanes_init(&image->lanes, &file->view, is_recorder);
    code_map_init(&image->code, trace, file);
    timebase_init(&image->timebase, header);
    image->process = add_process(image, parent);
    image_threads_init(image);
    image->mode_word = ring_first_mode_word(header->start_mode);
    image_recall_if_wrapped(image);

    const struct ring_identity *identity = &header->identity;
    trace_anchor_wall_time(trace, identity->start_ns,
                           (int64_t)((uint64_t)identity->start_wall_ns - identity->start_ns));
    image_add_event(image, EVENT_PROCESS_START, image->main_thread);
    expected_children_note_image(offspring, image->process);
    return image;
}

void image_close(struct image *image)
{
    image_user_events_clear(image);
    image_threads_clear(image);
    code_map_clear(&image->code);
    lanes_clear(&image->lanes);
    g_hash_table_unref(image->loaded_modules);
    g_tree_unref(image->file_mappings);
    g_ptr_array_unref(image->pending);
    g_array_unref(image->recalled);
    ring_file_close(image->file);
    g_free(image->events);
    g_free(image);
}

void image_grow_events(struct image *image)
{
    image->capacity = MAX(16, 2 * image->capacity);
    image->events = g_renew(struct event, image->events, image->capacity);
}

static void update_totals(struct image *image)
{
    const struct ring_header *header = image->file->view.header;
    struct process_totals *totals = &image->process->totals;
    struct ring_sums sums = ring_view_sum_totals(&image->file->view);
    totals->allocations = sums.allocations;
    totals->frees = sums.frees;
    totals->bytes_allocated = sums.bytes_allocated;
    memcpy(totals->size_classes, sums.size_classes, sizeof totals->size_classes);
    totals->threads = header->threads_started;
    totals->missed_samples = header->missed_samples;
    totals->recorder_waits = header->recorder_waits;
    totals->recorder_wait_ns = header->recorder_wait_ns;
    if (image->process->joined)
        image_subtract_baseline(image, totals);
    else
        totals->peak_rss_bytes = MAX(totals->peak_rss_bytes, header->peak_rss_bytes);
}

void image_begin_round(struct image *image)
{
    struct ring_file *file = image->file;
    uint64_t now = ring_clock_ns(CLOCK_MONOTONIC);
    if (file->view.header->end || now - image->live_checked_ns >= LIVE_CHECK_INTERVAL_NS) {
        ring_file_check_live(file);
        image->live_checked_ns = now;
    }
    lanes_read_rows(&image->lanes);
    update_totals(image);
    expected_children_read_killed(image->offspring, &file->view, &image->newest_killed_child);
    image->round_mode_word = file->view.header->mode_word;
    image->laneless_counted = file->view.header->laneless_events;
    image->round_horizon = file->live ? ring_clock_horizon(file->view.header) : UINT64_MAX;
    image->fetched_horizon = 0;
    image->round_done = false;
}

/* Events that a row had counted before the round, and that the round did not deliver, are gone. */
static void report_missing_events(struct image *image)
{
    for (guint i = 0; i < image->lanes.all->len; i++) {
        struct lane *lane = g_ptr_array_index(image->lanes.all, i);
        const struct ring_lane_row *row = lane->row;
        if (lane->events_counted > lane->events && !lane->has_head) {
            struct lane_owner owner = {row->thread, row->tid, row->thread_first_event, row->owners};
            image_set_owner(image, lane, owner, lane->events_counted);
        }
    }
    if (image->laneless_counted > image->laneless_reported) {
        image_report_laneless(image, image->laneless_counted - image->laneless_reported);
        image->laneless_reported = image->laneless_counted;
    }
}

/* A writer that was killed may have published one event that its row does not have yet. */
static bool row_agrees(const struct lane *lane)
{
    const struct ring_totals *totals = &lane->row->totals;
    if (lane->events == lane->row->events)
        return lane->bytes_allocated == totals->bytes_allocated && lane->frees == totals->frees;
    return lane->bytes_allocated >= totals->bytes_allocated && lane->frees - totals->frees <= 1;
}

/* Blocks have no checksums, but a row's totals are a second account of the same calls. */
static bool totals_disagree(const struct image *image)
{
    const struct ring_header *header = image->file->view.header;
    bool records_every_call = !(header->modes_used & ~(1U << MODE_FULL | 1U << MODE_EVENTS));
    for (guint i = 0; i < image->lanes.all->len; i++) {
        const struct lane *lane = g_ptr_array_index(image->lanes.all, i);
        if (lane->events > lane->row->events + 1 ||
            (records_every_call && lane->saw_every_call && !row_agrees(lane)))
            return true;
    }
    return false;
}

static void note_damage(struct image *image, const char *what)
{
    image->process->damaged = true;
    image->trace->damaged = true;
    trace_note(image->trace, "%s %s: only its intact part was read", image->file->path, what);
}

static void check_for_damage(struct image *image)
{
    if (ring_file_has_shrunk(image->file))
        note_damage(image, "shrank while it was read");
    else if (image->file->view.cut)
        note_damage(image, "is cut short");
    else if (image->damaged || image->lanes.damaged || image->code.damaged ||
             (!image->file->live && totals_disagree(image)))
        note_damage(image, "is damaged");
}

bool image_has_wrapped(const struct image *image)
{
    const struct ring_header *header = image->file->view.header;
    return header->next_ticket > ring_extent_blocks(header->extent);
}

/* Where a larger LIBTRACE_SIZE would not have helped. */
static void explain_loss(struct image *image)
{
    static const char *const causes[RING_LIMIT_COUNT] = {
        [RING_LIMITED_BY_DISK] = "its file system had no more room",
        [RING_LIMITED_BY_FILE_SIZE] = "of the limit on file sizes (ulimit -f)",
        [RING_LIMITED_BY_ADDRESS_SPACE] = "of the limit on address space (ulimit -v)",
        [RING_LIMITED_BY_KERNEL] = "the kernel lacks MADV_POPULATE_WRITE (Linux 5.14)",
        [RING_LIMITED_IN_GROWTH] = "it could not get more disk space or address space",
    };
    const struct ring_header *header = image->file->view.header;
    struct process *process = image->process;
    uint32_t limit = header->limit;
    uint64_t size = (uint64_t)ring_extent_blocks(header->extent) * RING_BLOCK_SIZE;
    if (header->abandoned_heartbeat)
        trace_note(image->trace,
                   "%s (pid %d) stopped waiting for a recorder that was silent for 1 s",
                   process->command, process->pid);
    else if (limit < RING_LIMIT_COUNT && causes[limit] && ring_extent_is_final(header->extent))
        trace_note(image->trace, "the ring of %s (pid %d) holds only %s, because %s",
                   process->command, process->pid, format_bytes(size).text, causes[limit]);
    else if (image->laneless_reported && !image_has_wrapped(image))
        trace_note(image->trace,
                   "%s (pid %d) made calls where none can be recorded: in nested signal handlers, "
                   "while tracing started, or in a thread that the ring had no room for",
                   process->command, process->pid);
    else
        return;
    process->loss_is_explained = true;
}

static void finish(struct image *image)
{
    const struct ring_header *header = image->file->view.header;
    struct process *process = image->process;
    process->end = image->entry->has_successor ? END_EXEC : process_end_in_header(header);
    process->end_ns = timebase_reach(&image->timebase, header->end ? header->end_ns : 0);
    if (process->end == END_EXIT)
        process->exit_status = header->exit_status;
    if (header->end == RING_EXECUTED) {
        g_autofree char *target = g_strndup(header->exec_target, sizeof header->exec_target);
        process->exec_target = trace_keep_string(image->trace, target);
    }
    expected_children_note_end(image->offspring, process, image->entry, header->exec_drops_preload);
    image_add_event(image, process->end == END_EXEC ? EVENT_EXEC : EVENT_PROCESS_EXIT,
                    image->main_thread);
    image->finished = true;
}

bool image_fill(struct image *image)
{
    if (image->taken < image->count)
        return true;
    image->taken = image->count = 0;
    while (!image->count && !image->round_done) {
        if (image_merge(image, EVENTS_AT_ONCE))
            continue;
        image->round_done = true;
        report_missing_events(image);
        if (image->has_new_loss)
            explain_loss(image);
        image_follow_mode(image, image->main_thread, image->round_mode_word);
        if (image->has_new_loss)
            image_recall_after_loss(image);
        image->has_new_loss = false;
        check_for_damage(image);
        if (!image->file->live)
            finish(image);
    }
    return image->count > 0;
}

/* The ring is read through: a killed process could not say when it ended, and events can follow the
 * moment at which another said so. */
static uint64_t last_event_time(const struct ring_entry *entry, struct ring_file *file)
{
    struct trace *trace = trace_new();
    struct expected_children *offspring = expected_children_new(trace);
    struct image *image = image_open(trace, entry, file, NO_ID, offspring, false);
    image_begin_round(image);
    while (image_fill(image))
        image_skip_events(image);
    uint64_t time_ns = image->timebase.last_ns;
    image_close(image);
    expected_children_free(offspring);
    trace_free(trace);
    return time_ns;
}

uint64_t image_end_time(const struct ring_entry *entry)
{
    struct ring_file *file = ring_file_open(entry->path, false, NULL, NULL);
    if (!file)
        return 0;
    if (!file->live)
        return last_event_time(entry, file);
    ring_file_close(file);
    return ring_clock_ns(CLOCK_MONOTONIC);
}

static bool shares_pid_namespace(const struct ring_process_key *process)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == process->pid_namespace;
}

static uint64_t resident_bytes_of(int pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/statm", pid);
    g_autofree char *sizes = NULL;
    const char *resident =
        g_file_get_contents(path, &sizes, NULL, NULL) ? strchr(sizes, ' ') : NULL;
    return resident ? g_ascii_strtoull(resident, NULL, 10) * (uint64_t)getpagesize() : 0;
}

void image_sample_rss(struct image *image, uint64_t now_ns)
{
    const struct ring_header *header = image->file->view.header;
    if (!image->round_done || image->finished || now_ns - image->rss_sampled_ns < RSS_INTERVAL_NS)
        return;
    image->rss_sampled_ns = now_ns;
    if (!shares_pid_namespace(&image->entry->identity.process))
        return;

    uint64_t bytes = resident_bytes_of(image->process->pid);
    uint64_t ring_bytes = (uint64_t)header->resident_bytes;
    /* After an exec the pid is another program's. */
    if (header->end || bytes <= ring_bytes || bytes - ring_bytes == image->last_rss)
        return;
    image->last_rss = bytes - ring_bytes;
    struct process_totals *totals = &image->process->totals;
    totals->peak_rss_bytes = MAX(totals->peak_rss_bytes, image->last_rss);
    timebase_reach(&image->timebase, now_ns);
    image_add_event(image, EVENT_RSS, image->main_thread)->rss.bytes = image->last_rss;
}
