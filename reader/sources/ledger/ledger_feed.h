/* Puts a ring's ledger among its events, once those no longer tell everything: from the start in a
 * ring that has wrapped, or else from its first loss or its first time in `heap` mode. */
#pragma once

#include "reader/sources/ledger/call_counts.h"
#include "reader/sources/ring/translator.h"

struct ledger_feed {
    struct translator *translator;
    struct ring_file *file;
    const struct process *process;
    bool is_recorder;
    uint64_t joined_ns; /* see join.h; else 0 */
    bool saves_space;   /* nobody is watching, so look seldom, and give the calls' sites late */

    enum { FEED_UNDECIDED, FEED_UNUSED, FEED_STANDS_BY, FEED_LEADS } state;
    uint32_t thread;
    GArray *waiting; /* struct event, in order; those from `next` on are not in the buffer yet */
    guint next;
    uint64_t next_look_ns, next_sites_ns;

    /* What has been reported. */
    uint64_t reached_ns;
    uint64_t whole_until_ns; /* the single events have shown every peak up to then */
    ring_ref ledger;
    uint64_t peak_bytes;
    GArray *heap; /* struct heap_line */
    struct call_counts *calls;
    struct amount dated_calls; /* of the ledger's total */
};

void ledger_feed_init(struct ledger_feed *feed, struct translator *translator,
                      struct ring_file *file, bool is_recorder);
void ledger_feed_clear(struct ledger_feed *feed);

/* Looks at the ledger if that is due. The first round decides whether it leads from the start. */
void ledger_feed_begin_round(struct ledger_feed *feed, bool is_last);

/* For each new filling of the translator's buffer: adds the ledger's events that belong among it,
 * and at the round's end the rest. */
void ledger_feed_merge(struct ledger_feed *feed, bool ends_round);
