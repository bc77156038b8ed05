/* One ring being read, from its process image's start to its end. The parts, each of which uses
 * only those after it: ledger_feed, merger, translator, thread_map and code_map, event_buffer. */
#pragma once

#include "reader/sources/ledger/ledger_feed.h"
#include "reader/sources/ring/merger.h"

struct ring_reader {
    struct process *process;
    const struct ring_entry *entry;
    struct ring_file *file;
    struct translator translator;
    struct merger merger;
    struct ledger_feed ledger;

    uint32_t round_mode_word; /* the header's, when the round began */
    bool is_last_round;       /* its user sets this, if the process may outlast the reading */
    GArray *findings;         /* struct event: they wait for the end of a round; or NULL */
    bool was_inspected;
    guint findings_due; /* this round has all the events from before so many of them */
    bool round_done;
    bool finished; /* its last event is in the buffer */
    uint64_t live_checked_ns;
    uint64_t seen_alive_ns; /* 0 if it had ended before the source was opened */
    ring_ref newest_killed_child, heap_suspects;
    struct process_totals baseline; /* what it had counted when it was joined */
    uint64_t bytes_reported;        /* as read, for a progress bar */
};

/* Takes over `file`, and adds the process to the trace. `parent` is a process or NO_ID. */
struct ring_reader *ring_reader_open(struct trace *trace, const struct ring_entry *entry,
                                     struct ring_file *file, uint32_t parent,
                                     struct expected_children *children, bool is_recorder);
void ring_reader_close(struct ring_reader *reader);

/* Where its events are taken from. */
static inline struct event_buffer *ring_reader_events(struct ring_reader *reader)
{
    return &reader->translator.events;
}

/* Takes in the children that its process has found killed. */
void ring_reader_read_killed(struct ring_reader *reader);

/* Fixes how far the next events go, and brings the process's totals up to date. */
void ring_reader_begin_round(struct ring_reader *reader);

/* Makes sure that there is an event to take, if this round has any left. */
bool ring_reader_fill(struct ring_reader *reader);

/* Adds an event with the trait FINDING, for the caller to fill in before adding the next; it may
 * make it another process's. It is delivered after all that this process has done so far. */
struct event *ring_reader_add_finding(struct ring_reader *reader, enum event_kind kind);

/* Appends up to so many of those that wait. Each round does that itself. */
void ring_reader_deliver_findings(struct ring_reader *reader, guint most);

/* For sorting an array of pointers to them: a parent comes before its children. */
int ring_reader_older_first(const void *left, const void *right);

/* Appends the event for the way in which the process has ended. */
void ring_reader_add_end(struct ring_reader *reader);

/* The time of the ring's last event, or the present if it is live. It reads the whole ring. */
uint64_t ring_end_time(const struct ring_entry *entry);
