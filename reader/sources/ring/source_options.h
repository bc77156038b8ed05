/* What a source of rings reads, and who acts on their processes meanwhile. */
#pragma once

#include "reader/sources/ring/catalog.h"

struct ring_inspector;
struct ring_reader;

/* Lets a recorder act on the processes whose rings a source reads. It is its owner's first member.
 */
struct ring_supervisor {
    bool (*includes)(const struct ring_supervisor *self, const struct ring_entry *entry);

    /* For a reader that was just opened, after its parent's, and before its first round. */
    void (*admit)(struct ring_supervisor *self, struct ring_reader *reader);

    /* For a ring whose process has ended. */
    void (*dismiss)(struct ring_supervisor *self, const struct ring_entry *entry);

    /* Before each round. False makes that the last. */
    bool (*goes_on)(struct ring_supervisor *self);

    /* After the last round. It may add entries to the catalog. */
    void (*finish)(struct ring_supervisor *self);

    /* With or without finish(). It is the one to take the heartbeat out of the rings. */
    void (*free)(struct ring_supervisor *self);
};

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

    /* Be the rings' one recorder: writers wait instead of overwriting what it has not read. */
    bool recorder;

    /* With `recorder`, for processes that were running before. The source takes it over. May be
     * NULL. */
    struct ring_supervisor *supervisor;

    /* Looks into the running processes. The source takes it over. May be NULL. */
    struct ring_inspector *inspector;

    /* Remove each ring once it has ended and been read. */
    bool remove_when_read;

    /* Do not end, even with no process running, until ring_source_child_ended(). */
    bool await_child;
};
