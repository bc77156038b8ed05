/* Keeps each process's scan, as far as the filters select its findings. */
#pragma once

#include "reader/model/findings.h"
#include "reader/stream/merge.h"
#include "reader/stream/stream.h"

struct scan {
    unsigned flags; /* enum scan_flag */
    const char *refusal;
    uint64_t stopped_ns;
    struct amount unreachable;
    uint64_t unjoined_threads;
    uint32_t leaders_stack;               /* of the latest blocks that were lost themselves */
    unsigned parts_scanned, parts_missed; /* of a sum of processes; `refusal` is for the missed */
    /* struct event, in their order. An EVENT_HELD that is left out keeps its place with no blocks.
     */
    GArray *findings;
};

struct scans {
    struct stream *stream;
    GHashTable *whole, *partial; /* struct scan, by process */
    GHashTable *own_counts;      /* likewise, of the findings with EVENT_OWN_COUNT */
};

void scans_init(struct scans *scans, struct stream *stream);

/* Takes any event with the trait FINDING. */
void scans_take(struct scans *scans, const struct event *event);

/* A sum of processes keeps what they lost, and not their holders. */
void scans_follow_merge(struct scans *scans, const struct merge *merge);

/* The process's scan, if it has one that answers `goal`. Otherwise NULL, and `*reason` is a clause
 * of raw text that lasts as long as the trace. */
const struct scan *scans_find(const struct scans *scans, uint32_t process,
                              enum inspection_goal goal, const char **reason);

/* The unjoined threads that the process counted at its exit, or NULL if there were none. */
const struct scan *scans_find_own_count(const struct scans *scans, uint32_t process);

/* The scans of all selected processes that were traced, but for images that ended by exec. */
struct scan_survey {
    unsigned scanned, missed;
    const char *reason; /* for the first that was missed; set whenever none was scanned */
    const struct process *first_missed;
    bool is_cautious;
    bool was_running; /* one was not scanned at its exit */
    uint64_t longest_stop_ns;
    struct amount unreachable;
    uint64_t unjoined_threads;
};

struct scan_survey scans_survey(const struct scans *scans, enum inspection_goal goal);

static inline bool scan_survey_is_whole(const struct scan_survey *survey)
{
    return survey->scanned && !survey->missed;
}

/* Why its figures are unknown or too low, in a sentence that the caller frees; or NULL. */
char *scan_survey_caveat(const struct scan_survey *survey);

/* " The process was stopped for 3 ms.", or "" for scans at the exit. The caller frees it. */
char *scan_survey_describe_stop(const struct scan_survey *survey);

/* The same survey of one process. */
struct scan_survey scans_survey_process(const struct scans *scans, uint32_t process);

/* A new array of the selected processes' struct scan that answer `goal`. */
GPtrArray *scans_list(const struct scans *scans, enum inspection_goal goal);
