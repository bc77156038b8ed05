/* A command's source, connected through the filters to a stream:
 *
 *     reading_open(); add consumers to its stream; reading_run(); show results; reading_close(). */
#pragma once

#include "reader/analyses/tally.h"
#include "reader/commands/filter_options.h"
#include "reader/commands/input.h"
#include "reader/stream/stream.h"

struct reading {
    struct input *input;
    struct filter *filter;
    struct stream *stream;
    bool runs_program;
    unsigned processes_without_arguments; /* the trace's first so many */
    uint64_t reuses_seen;                 /* of their ids */

    /* Only for a second reading. */
    struct source *second_source; /* with a trace of its own, whose ids are the same */
    struct stream *first_stream;  /* NULL until it has begun */
    uint64_t events_left;         /* the first counts them up, and the second down */
    uint32_t first_stack_count;
    const uint32_t *new_stacks; /* by stack: what it puts in its place; or NULL */
};

/* The command must offer input_options and filter_options. `follow` is as for input_open(). */
bool reading_open(struct reading *reading, const struct arguments *arguments, bool follow,
                  GError **error);

/* The same for one path, whatever other source the command line names. */
bool reading_open_path(struct reading *reading, const char *path, GError **error);

/* From now on, no consumer or view sees a process's arguments, which may hold passwords. */
void reading_omit_arguments(struct reading *reading);

/* Passes one batch to the stream, for a command that has a loop of its own. False when there is no
 * more, or the results can no longer be written; the caller then calls stream_finish(). */
bool reading_advance(struct reading *reading);

/* Call before the first batch. False unless the source is a .trace that can be read twice. */
bool reading_plan_second(struct reading *reading);

/* Once the stream has finished: closes the source, and starts again with a new stream. */
void reading_rewind(struct reading *reading);

/* Once the second stream has finished, frees what its source took. There is no source afterwards.
 */
void reading_end_second(struct reading *reading);

/* Whether a command that catches Ctrl-C got one. For a live source, that is only its normal end. */
bool reading_was_interrupted(const struct reading *reading);

/* Reads to the end, and finishes the stream. */
void reading_run(struct reading *reading);

/* For a result that has no room to say what the trace lacks: says that on stderr. */
void print_gap_notes(const struct tally *tally);

/* Prints the remaining notes, and a hint if frames without names were asked for. */
void reading_close(struct reading *reading);
