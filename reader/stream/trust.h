/* How far the figures that come from a stream's steps can be believed, and why. */
#pragma once

#include "reader/model/ledger.h"
#include "reader/stream/filter.h"

/* How much of a process the stream has seen, up to the end of the window. */
struct coverage {
    bool selected; /* by the filter, and alive at some time in the window */
    bool ended;    /* its last event was delivered */
    uint64_t lost_events;
    bool uncounted_loss; /* of OCaml's events, which has no bearing on the heap */
    unsigned modes;      /* a bit for each enum trace_mode that it has been in */
    bool misses_calls;   /* within the window, through loss or a mode that does not record them */
    bool samples_are_whole;  /* it has every live sample: none was lost, or the ring listed them */
    bool misses_history;     /* it misses calls at any time, so a free may match no block */
    uint64_t calls_since_ns; /* if it lacks all the single calls before some moment; else 0 */
    uint64_t rss_before_window; /* its highest sample then */
    uint64_t mappings_lost_ns;  /* the first loss that may have been of mappings; else 0 */
};

/* What a process's ledger has said so far. */
struct ledger_coverage {
    struct ledger_status status; /* the latest, but with the limits of all */
    uint64_t bytes_allocated;    /* in the selected calls */
    bool had_single_calls;       /* before it led; `bytes_allocated` lacks those */
    bool past_lacks_sizes;       /* so a filter by size has left out its history */
    bool sizes_in_doubt;         /* a bound on sizes lies within a range that it keeps as one */
};

/* From best to worst. */
enum certainty {
    ANSWER_EXACT,
    ANSWER_ESTIMATED, /* from samples */
    ANSWER_AT_LEAST,  /* from the calls that were kept */
    ANSWER_UNKNOWN,
};

/* Why the events do not tell everything. */
enum gap {
    GAP_LOST = 1 << 0,
    GAP_DAMAGED = 1 << 1,
    GAP_PAUSED = 1 << 2,
    GAP_UNTRACED = 1 << 3,
    GAP_MISSED_SAMPLES = 1 << 6,
    GAP_LEDGER_FULL = 1 << 12,
    GAP_SIZE_RANGES = 1 << 13,
    GAP_ABSENT = 1 << 20, /* see enum absence */
    /* These are as the user asked, and leave a trace complete. */
    GAP_NOT_KEPT = 1 << 21,
    GAP_HEAP_MODE = 1 << 14,
    GAP_COUNTERS = 1 << 4,
    GAP_SAMPLED = 1 << 5,

    /* The modes that leave out single calls, so that none can be summed by thread or by task. */
    GAPS_SKIPPING_CALLS = GAP_HEAP_MODE | GAP_COUNTERS | GAP_SAMPLED,
};

struct trust {
    unsigned gaps;            /* enum gap */
    enum certainty calls;     /* those within the window */
    enum certainty survivors; /* the blocks that are live now, or were left over */
    enum certainty history;   /* the heap at every moment, and so its peak */
    enum certainty trends;    /* what each stack held over time, as far as a ledger limits that */
    bool lacks_library_heaps; /* the figures hold, but only for the heap that is traced */
    bool has_ledger;
    bool is_of_history;   /* the survivors are those of the ledger's last point before --to */
    uint64_t peak_margin; /* how far a ledger's peak can be from the truth, but for sampling */
};

struct trust trust_in_process(const struct filter *filter, const struct process *process,
                              struct coverage coverage);

/* In sums over the selected processes, of which `parts` has each one's struct trust. One that was
 * not traced is left out of the sums, and only adds its gap. */
struct trust trust_in_sum(const struct filter *filter, const GArray *parts);

/* In a sum of two processes of which both or neither were traced. */
struct trust trust_in_both(struct trust a, struct trust b);

/* For a process whose heap is its ledger's, and has reached `peak_bytes`. `is_past`: the steps have
 * stopped at some moment of its history. */
struct trust trust_in_ledger(const struct filter *filter, const struct process *process,
                             struct trust in_events, const struct ledger_coverage *ledger,
                             uint64_t peak_bytes, bool is_past);
