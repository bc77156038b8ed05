/* An export format is one file that defines a `struct export_format`, and one row in formats.c.
 *
 * Its `write` adds consumers to job->stream, calls export_read(), and writes to job->out, while
 * reading or afterwards. The command opens the source and the output, reports failed writes and
 * gaps in the trace, and puts the output in place only if all went well. */
#pragma once

#include "reader/analyses/analysis.h"
#include "reader/base/error.h"
#include "reader/base/output.h"
#include "reader/base/output_folder.h"

/* What the options of single formats say; see commands/export_options.c. */
struct export_settings {
    bool follow; /* running processes are read until they end, or until Ctrl-C */
    bool every_call;
    uint64_t slow_ns;       /* a timeline shows the calls that take this long */
    uint64_t resolution_ns; /* of a timeline's counters, or 0 to choose */
    const struct metric *metric;
    const struct analysis_settings *call_sites;
    const char *baseline_path; /* or NULL */
    uint64_t interval_ns;      /* between the reports on a live source */
    const char *endpoint;      /* or NULL */
};

/* The groups of options that a format takes. The others are refused. */
enum export_options {
    EXPORT_TAKES_FOLLOW = 1 << 0,
    EXPORT_TAKES_METRIC = 1 << 1,   /* and the options of call sites; the job has an analysis */
    EXPORT_TAKES_BASELINE = 1 << 2, /* only together with a metric */
    EXPORT_TAKES_TIMELINE = 1 << 3,
    EXPORT_TAKES_CALL_SITES = 1 << 4, /* their options, without a metric */
    EXPORT_TAKES_INTERVAL = 1 << 8,
    EXPORT_TAKES_ENDPOINT = 1 << 9,
};

struct export_job;

struct export_operations {
    bool (*advance)(struct export_job *job);
    struct profile *(*read_profile)(struct export_job *job, GError **error);
    bool (*plan_second_reading)(struct export_job *job);
    void (*rewind)(struct export_job *job);
    bool (*publish)(struct export_job *job, GError **error);
};

struct export_job {
    const struct export_operations *operations;
    const struct export_settings *settings;

    struct trace *trace;
    struct symbols *symbols;
    struct stream *stream;
    struct tally *tally; /* the stream's first consumer */
    bool live;           /* the events come as they happen */

    const uint32_t *new_stacks; /* by stack: what a second reading puts in its place; or NULL */

    struct analysis *analysis; /* NULL unless the format takes a metric */
    struct analysis *baseline; /* of an earlier run, read to its end; or NULL */
    const struct profile *baseline_profile;

    const char *path;             /* as -o gave it, or NULL */
    struct output *out;           /* NULL for a folder, or where -o was left out */
    struct output_folder *folder; /* NULL for a file */
};

enum { MOST_EXTENSIONS = 3 };

struct export_format {
    const char *name;
    const char *summary;                     /* one short line, for --help */
    const char *extensions[MOST_EXTENSIONS]; /* such as ".svg": those that mean only this format */
    unsigned options;                        /* enum export_options */
    unsigned inspection; /* enum inspection_goal: what it wants found at exits */
    bool binary;         /* so it is not written to a terminal */

    /* Set by a format that writes a folder: whether an earlier export may have left this file. */
    output_folder_test *owns_file;

    /* Set by a format that can do without -o: fails unless its results have somewhere to go. It is
     * called before the source is opened. */
    bool (*check_destination)(const struct export_settings *settings, bool has_output,
                              GError **error);

    /* Set by a format that a build may lack: false, with what to install, if this one does. */
    bool (*is_available)(GError **error);

    bool (*write)(struct export_job *job, GError **error);
};

/* In the order of --help; ends with NULL. */
extern const struct export_format *const export_formats[];

/* The format that the end of `path` stands for, or NULL. */
const struct export_format *export_format_of_path(const char *path);

/* Passes one batch to the stream, for a format that has a loop of its own. False once the stream
 * has been finished, which is early after a failed write or an interrupt. A live source comes back
 * every few milliseconds, with or without events. */
static inline bool export_advance(struct export_job *job)
{
    return job->operations->advance(job);
}

/* Reads to the end, and finishes the stream. */
static inline void export_read(struct export_job *job)
{
    while (export_advance(job))
        continue;
}

/* Instead of export_read(): returns the chosen metric's profile, as of --at if that was given. NULL
 * if the trace cannot answer it. The caller frees it. */
static inline struct profile *export_read_profile(struct export_job *job, GError **error)
{
    return job->operations->read_profile(job, error);
}

/* Call before reading. False unless the source is a .trace that can be read twice. */
static inline bool export_plan_second_reading(struct export_job *job)
{
    return job->operations->plan_second_reading(job);
}

/* After the first reading, starts the second, with a new job->stream. The trace stays as it is, and
 * no source holds on to it any more. */
static inline void export_rewind(struct export_job *job)
{
    job->operations->rewind(job);
}

/* Puts what has been written in the file's place at once, and starts an empty job->out, which will
 * replace it in turn. A pipe is only flushed. For a file that always holds the latest figures. */
static inline bool export_publish(struct export_job *job, GError **error)
{
    return job->operations->publish(job, error);
}
