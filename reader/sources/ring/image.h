/* One ring being read: a process image's lanes, merged into events.
 *
 * Reading goes in rounds. A round first fixes a horizon and then delivers what is stamped up to it,
 * so an event that was published too late for it cannot be one that a delivered event depends on.
 */
#pragma once

#include "reader/model/event.h"
#include "reader/sources/ring/code_map.h"
#include "reader/sources/ring/expected_children.h"
#include "reader/sources/ring/lanes.h"
#include "reader/sources/ring/timebase.h"

struct image {
    struct trace *trace;
    struct process *process;
    const struct ring_entry *entry;
    struct ring_file *file;
    struct expected_children *offspring;
    struct lanes lanes;
    struct code_map code;
    struct timebase timebase;

    /* Events that are in order and not yet taken: those from `taken` to `count`. */
    struct event *events;
    size_t taken, count, capacity;

    uint64_t round_horizon, fetched_horizon;
    bool may_have_grown; /* it was live when its blocks were last copied */
    bool round_done;
    bool finished; /* its last event is among `events` */
    uint64_t live_checked_ns, rss_sampled_ns, last_rss;
    uint64_t laneless_counted, laneless_reported;

    GPtrArray *pending; /* lanes that are within a call that may release something */
    bool damaged, has_new_loss;

    uint32_t mode_word,
        round_mode_word; /* the latest delivered; the header's when the round began */
    GArray *recalled;    /* struct recalled_sample: those to be merged in from `next_recalled` on */
    guint next_recalled;

    uint32_t main_thread, forgotten_threads;
    GHashTable *threads_by_number, *threads_by_tid;
    GHashTable *creation_stacks; /* by the number of a thread that has not started */
    GHashTable *early_names;     /* by the tid of such a thread */
    GHashTable *loaded_modules;  /* their start addresses */
    GTree *file_mappings;
    int32_t last_vfork_child;
    GHashTable *names; /* the trace's, by their ring_refs; NULL until there is one */
    uint64_t *turns;   /* likewise; see OWN_TURN_SLOTS */
    ring_ref newest_killed_child;
    struct process_totals baseline; /* what it had counted when it was started afresh */
    uint64_t bytes_reported;        /* as read, for a progress bar */
};

/* Takes over `file`, and adds the process to the trace. `parent` is a process or NO_ID. */
struct image *image_open(struct trace *trace, const struct ring_entry *entry,
                         struct ring_file *file, uint32_t parent,
                         struct expected_children *offspring, bool is_recorder);
void image_close(struct image *image);

void image_begin_round(struct image *image);

/* Makes sure that there is an event to take, if this round has any left. */
bool image_fill(struct image *image);

/* Adds a sample of a live process's RSS to the end of a finished round, if one is due. */
void image_sample_rss(struct image *image, uint64_t now_ns);

/* The time of the ring's last event, or the present if it is live. */
uint64_t image_end_time(const struct ring_entry *entry);

/* afresh.c, for a recorder that comes to a running process. The first clears away some of the
 * blocks before `end_ticket` unread, and returns whether more are left. The second discards all
 * that has happened, and starts the process anew at this moment. */
bool image_skip_blocks(struct image *image, uint64_t end_ticket);
void image_join(struct image *image);

/* The rest is for the files that make up an image. */

void image_grow_events(struct image *image);

/* Appends an event with only its time, process, thread and kind set. */
static inline struct event *image_add_event(struct image *image, enum event_kind kind,
                                            uint32_t thread)
{
    if (G_UNLIKELY(image->count == image->capacity))
        image_grow_events(image);
    struct event *event = &image->events[image->count++];
    *event = (struct event){
        .time_ns = image->timebase.last_ns,
        .process = image->process->id,
        .thread = thread,
        .kind = kind,
    };
    return event;
}

/* merge.c: appends events up to the round's horizon. False once there are no more. */
bool image_merge(struct image *image, size_t wanted);

/* Whether the ring has begun to use its blocks again. */
bool image_has_wrapped(const struct image *image);

/* merge.c: the outcome of the call that the lane was in, if any, is among its lost events. */
void image_forget_call(struct image *image, struct lane *lane);

/* plain_run.c: appends the lane's next records for as long as they are ordinary. False if none was.
 */
bool image_take_plain_run(struct image *image, struct lane *lane, uint64_t last_stamp,
                          size_t wanted);

/* lifecycle.c: appends the events for a record in the general form. */
void image_translate(struct image *image, struct lane *lane, const struct ring_record *record,
                     uint32_t stack);
void image_take_anchor(struct image *image, uint64_t stamp, const uint64_t *words);

/* lifecycle.c: appends a change of mode, unless the word is no news. */
void image_follow_mode(struct image *image, uint32_t thread, uint32_t word);

/* recall.c: samples whose events may be gone. Those of a ring that has wrapped are merged in at
 * their own times, and after any loss all the live ones are listed afresh. */
void image_recall_if_wrapped(struct image *image);
uint64_t image_next_recall_stamp(const struct image *image);
void image_add_next_recall(struct image *image);
void image_recall_after_loss(struct image *image);

/* user_events.c. Whoever takes an event takes over its payload; skipping the rest frees theirs. */
void image_add_user_event(struct image *image, const struct lane *lane,
                          const struct ring_record *record, uint32_t stack);
void image_skip_events(struct image *image);
void image_user_events_clear(struct image *image);

/* afresh.c */
void image_subtract_baseline(const struct image *image, struct process_totals *totals);

/* threads.c */
uint32_t image_thread_numbered(struct image *image, uint32_t number, int32_t tid);
void image_threads_init(struct image *image);
void image_threads_clear(struct image *image);

/* Reports as lost the lane's events that are missing before its event `next_event`, by which time
 * it had this owner. */
void image_set_owner(struct image *image, struct lane *lane, struct lane_owner owner,
                     uint64_t next_event);
void image_report_laneless(struct image *image, uint64_t count);
void image_note_thread_creation(struct image *image, uint64_t number, uint32_t stack);
void image_start_thread(struct image *image, struct lane *lane, const struct ring_record *record);
void image_name_thread(struct image *image, const struct ring_record *record);
void image_end_thread(struct image *image, struct lane *lane);
