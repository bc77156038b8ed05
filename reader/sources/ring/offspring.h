/* What processes say about their children, set against the rings that turn up: who was killed by a
 * signal, and who was started but left no ring. */
#pragma once

#include "reader/model/trace.h"
#include "reader/sources/ring/catalog.h"
#include "ringbuf/view.h"

struct expected_child {
    uint32_t parent;     /* a process */
    int32_t pid;         /* 0 if unknown */
    const char *program; /* NULL for a copy of the parent */
    bool drops_preload;
    uint64_t time_ns;
};

struct offspring;

struct offspring *offspring_new(struct trace *trace);
void offspring_free(struct offspring *offspring);

void offspring_expect(struct offspring *offspring, const struct expected_child *child);
void offspring_cancel(struct offspring *offspring, uint32_t parent, int32_t pid);

/* A ring has turned up. One that is not read, as the reader's own, has only a pid. */
void offspring_note_image(struct offspring *offspring, struct process *process);
void offspring_note_pid(struct offspring *offspring, int32_t pid);

/* The process has ended as its ring says; this corrects that where its parent knows better. */
void offspring_note_end(struct offspring *offspring, struct process *process,
                        const struct ring_entry *entry, bool drops_preload);

/* Takes in the entries of a ring's list that are newer than `*newest`, and updates that. */
void offspring_read_killed(struct offspring *offspring, const struct ring_view *view,
                           ring_ref *newest);

void offspring_note_wait_status(struct offspring *offspring, int32_t pid, int wait_status);

/* Whether a program was started so recently that its ring may still come. */
bool offspring_may_still_come(struct offspring *offspring);

/* Lists the programs without rings in the trace. Unless `saw_every_ring`, only those that are known
 * not to have one. */
void offspring_report_untraced(struct offspring *offspring, bool saw_every_ring);
