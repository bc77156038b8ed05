/* Ring files as a source. */
#pragma once

#include "reader/model/source.h"
#include "reader/sources/ring/catalog.h"

struct ring_source_options {
    /* Only this ring and its descendants. NULL takes every ring in the catalog. */
    const struct ring_entry *root;

    /* The user named the root, so nothing is missing if its parent's ring is. */
    bool root_was_chosen;

    /* Go on until every process has ended, instead of ending at the moment of opening. */
    bool follow;

    /* Leave it to the caller to wait between reads that find nothing. */
    bool never_sleeps;

    /* Read the calling process's ring too, which is otherwise skipped. */
    bool takes_own_ring;

    /* While following, take in the rings that appear in this folder. May be NULL. */
    const char *watch_folder;

    /* Be the rings' one recorder: writers wait instead of overwriting what it has not read, and it
     * samples their RSS. */
    bool recorder;

    /* With `recorder`, for processes that were running before: the source takes it over, and gives
     * only what happens within it. May be NULL. */
    struct window *window;

    /* Remove each ring once it has ended and been read. */
    bool remove_when_read;

    /* Do not end, even with no process running, until ring_source_child_ended(). */
    bool await_child;
};

/* Takes over `catalog`. A ring that cannot be read becomes a note, so this does not fail. */
struct source *ring_source_open(struct trace *trace, struct catalog *catalog,
                                const struct ring_source_options *options);

/* Tells the source how the caller's own child ended, which no ring can know. */
void ring_source_child_ended(struct source *source, int pid, int wait_status);
