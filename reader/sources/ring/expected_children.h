/* What processes say about their children, set against the rings that turn up: who was killed by a
 * signal, and who was started but left no ring. */
#pragma once

#include "reader/model/ring_entry.h"
#include "reader/model/trace.h"
#include "reader/sources/ring/pids.h"
#include "ringbuf/read/view.h"

struct expected_child {
    uint32_t parent;       /* a process */
    struct scoped_pid pid; /* 0 if unknown */
    const char *program;   /* NULL for a copy of the parent */
    bool drops_preload;
    bool is_removed_at_end; /* it inherits LIBTRACE_KEEP=0 */
    uint64_t time_ns;
};

struct expected_children;

/* Which of the children's rings the reader is going to see. */
enum ring_supply { SUPPLY_SOME_FILES, SUPPLY_WHOLE_FOLDER, SUPPLY_RUNNING_AND_NEWEST };

struct expected_children *expected_children_new(struct trace *trace);
void expected_children_set_supply(struct expected_children *children, enum ring_supply supply);
void expected_children_free(struct expected_children *children);

void expected_children_expect(struct expected_children *children,
                              const struct expected_child *child);
void expected_children_cancel(struct expected_children *children, uint32_t parent,
                              struct scoped_pid pid);

/* A ring has turned up. One that is not read, as the reader's own, has only its entry. */
void expected_children_note_image(struct expected_children *children, struct process *process,
                                  struct scoped_pid pid);
void expected_children_note_entry(struct expected_children *children,
                                  const struct ring_entry *entry);

/* The process has ended as its ring says; this corrects that where its parent knows better. */
void expected_children_note_end(struct expected_children *children, struct process *process,
                                const struct ring_entry *entry, bool drops_preload);

/* When its parent found it killed, or the reader reaped it; 0 if neither has. */
uint64_t expected_children_reaped_ns(const struct expected_children *children,
                                     const struct ring_entry *entry);

/* Takes in the entries of a ring's list that are newer than `*newest`, and updates that. */
void expected_children_read_killed(struct expected_children *children, const struct ring_view *view,
                                   ring_ref *newest);

void expected_children_note_wait_status(struct expected_children *children, struct scoped_pid pid,
                                        int wait_status);

/* Whether a program was started so recently that its ring may still come. */
bool expected_children_may_still_come(struct expected_children *children);

/* Gives up those that it is too early to miss, if the folder was last listed at `listed_ns`.
 * Returns whether any others are still expected. */
bool expected_children_excuse_loading(struct expected_children *children, uint64_t listed_ns);

/* Adds those that have left no ring to the trace, as untraced programs or as absent processes. With
 * only some files, it adds those that are known not to have one. */
void expected_children_report_missing(struct expected_children *children);

/* Now and then does that for those of long ago, and forgets ended processes, so that a server can
 * start workers for weeks. Every ring that started before `reached_ns` must have turned up. */
void expected_children_tidy(struct expected_children *children, uint64_t reached_ns);
