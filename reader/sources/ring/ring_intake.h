/* Decides which of a catalog's rings a source reads, and in which order it opens them. */
#pragma once

#include "reader/model/source.h"
#include "reader/sources/ring/expected_children.h"
#include "reader/sources/ring/source_options.h"

struct ring_intake {
    /* These three are the source's. */
    struct source *source;
    const struct ring_source_options *options;
    struct expected_children *children;

    struct catalog *catalog;
    char *folder; /* NULL if it has only files */
    guint entries_seen, problems_seen;
    guint entries_kept; /* when the catalog last forgot some */
    uint64_t listed_ns;

    GQueue unopened; /* struct ring_entry, oldest first; ended rings wait for their turn */
    guint unopened_live;
};

void ring_intake_clear(struct ring_intake *intake);

/* Queues the entries that are new and wanted, and returns whether there were any new ones. Unless
 * `is_urgent`, a crowded folder is listed only now and then. */
bool ring_intake_take_new(struct ring_intake *intake, bool is_urgent);

/* At the end. A child that began after the last listing is too late to be read, but not missing. */
void ring_intake_note_latecomers(struct ring_intake *intake);

/* The catalog keeps it for as long as a program that it started may still be loading. */
void ring_intake_be_done_with(struct ring_intake *intake, struct ring_entry *entry,
                              bool is_childless);
void ring_intake_forget_old(struct ring_intake *intake);

/* For a ring that cannot be read. */
void ring_intake_note_problem(struct ring_intake *intake, const char *problem);
