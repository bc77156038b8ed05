/* The filters: which processes, threads, blocks and times are wanted. */
#pragma once

#include "reader/symbols/symbols.h"

/* A time as a user gives it. */
struct moment {
    enum { MOMENT_UNSET, MOMENT_AFTER_START, MOMENT_BEFORE_END } base;
    uint64_t distance_ns;
};

/* Each list ends with NULL, and any one of its entries may match. A NULL list takes everything. */
struct filter_settings {
    uint64_t min_size, max_size; /* inclusive */
    struct moment from, to;      /* inclusive */
    uint64_t address;            /* that a block must hold, or 0 */
    uint64_t older_than_ns;      /* how long a block must live, or 0; see age_selection.h */
    char **processes;            /* pids or commands */
    char **threads;              /* tids or names */
    char **functions;            /* see function_matches() */
    char *heap;                  /* a named heap to read in place of malloc's, or NULL */
};

#define FILTER_EVERYTHING      \
    {                          \
        .max_size = UINT64_MAX \
    }

struct filter {
    struct filter_settings settings;
    bool selects_blocks; /* by size, function, address, age or heap */
    bool selects_times;
    uint64_t end_ns; /* the caller sets this if a moment counts from the end */

    struct trace *trace;
    struct symbols *symbols;
    struct tail_calls *tail_calls; /* NULL until needed */
    GArray *stack_verdicts, *path_verdicts, *frame_verdicts;
    GArray *unjudged_path; /* uint32_t: stacks */
    GHashTable *surveyed_threads;
    GHashTable *matched; /* the entries of the settings' lists that have matched, by address */
    bool found_heap, found_address;
    bool matched_a_scope;    /* a function was taken for its class or namespace alone */
    uint8_t gravest_refusal; /* of a block by its stack: enum verdict, in filter.c */
};

/* The lists in `settings` must outlast the filter. `symbols` is only used for functions. */
struct filter *filter_new(const struct filter_settings *settings, struct trace *trace,
                          struct symbols *symbols);
void filter_free(struct filter *filter);

/* A thread often gets its name after its first events. To select those too, read the source once
 * beforehand, and pass the trace that this left. */
bool filter_wants_survey(const struct filter *filter);
void filter_take_survey(struct filter *filter, const struct trace *surveyed);

/* On the events' clock; `if_unset` for a moment that was not given. */
uint64_t filter_time(const struct filter *filter, struct moment moment, uint64_t start_ns,
                     uint64_t if_unset);

bool filter_takes_process(struct filter *filter, const struct process *process);
/* Whether --process may mean this program, or one that it started unseen. */
bool filter_may_take_untraced(const struct filter *filter, const struct untraced_program *program);
/* The same for the processes that the trace only counts: see enum absence. */
bool filter_may_take_absent(const struct filter *filter);
bool filter_takes_thread(struct filter *filter, const struct thread *thread);
/* The part of filter_takes_block() that is for --function. */
bool filter_takes_stack(struct filter *filter, uint32_t stack, bool has_wanted_size);

static inline bool filter_takes_block(struct filter *filter, uint64_t size, uint32_t stack)
{
    bool has_wanted_size = size >= filter->settings.min_size && size <= filter->settings.max_size;
    return filter->settings.functions ? filter_takes_stack(filter, stack, has_wanted_size)
                                      : has_wanted_size;
}

/* A block of no bytes still holds its own address. */
static inline bool filter_takes_range(const struct filter *filter, uint64_t start, uint64_t size)
{
    return !filter->settings.address || filter->settings.address - start < MAX(size, 1);
}

/* Whether totals by stack and size are too little for it. */
static inline bool filter_needs_single_blocks(const struct filter *filter)
{
    return filter->settings.address || filter->settings.older_than_ns;
}

/* Whether it can judge what a look into a process finds: malloc's blocks, by stack and size. */
static inline bool filter_can_judge_findings(const struct filter *filter)
{
    return !filter->settings.threads && !filter->settings.heap &&
           !filter_needs_single_blocks(filter);
}

/* Whether it may leave out some of a selected process's calls. */
bool filter_thins_calls(const struct filter *filter);

/* Whether it may stop before the trace ends. */
static inline bool filter_ends_early(const struct filter *filter)
{
    return filter->settings.to.base != MOMENT_UNSET;
}

/* Why a block that was left out may have belonged, as a clause; or NULL if none may. With a doubt,
 * every figure is a lower bound. */
const char *filter_doubt(const struct filter *filter);

/* A new array with a clause of raw text for each name that has matched nothing so far. */
GPtrArray *filter_misses(const struct filter *filter);

/* Adds the misses and the doubt to the trace's notes. */
void filter_note_misses(const struct filter *filter);
