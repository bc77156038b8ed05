/* The source of every reading command: PATH..., -p PID, -- PROGRAM, or the newest trace. */
#pragma once

#include "reader/commands/options.h"
#include "reader/model/findings.h"
#include "reader/model/source.h"

#define INPUT_USAGE "[PATH... | -p PID | -- PROGRAM ARG...]"
#define INPUT_DESCRIPTION                                                                       \
    "PATH is a ring file, an OCaml .events file, a folder of those, or a .trace file ('-' is "  \
    "stdin). '--' runs a program. With no source, the newest process tree in the trace folder " \
    "is read."

/* -p, and how sources are read. */
extern const struct option_group input_options;

/* From now on, a folder that is followed may be empty, and does not end with its processes. */
void input_keep_watching_folders(void);

/* From now on, each process of a program that is run is inspected at its exit for these, a set of
 * enum inspection_goal. The second also inspects those of -p, and a scan stops them: ask for
 * one only where the user has, by name. */
void input_inspect_at_exit(unsigned goals);
void input_inspect(unsigned goals);

/* Whether -p was given. */
bool input_names_process(void);

struct input {
    struct trace *trace;
    struct source *source;
    struct symbols *symbols;
    bool live;           /* it ends when the traced processes do, or at Ctrl-C */
    bool attached;       /* by -p */
    bool shows_progress; /* a command that prints to the terminal as it reads clears this */

    char **paths; /* NULL unless it can be opened again; empty for a process or the newest trace */
    bool stopping;
    unsigned notes_printed;
};

/* Opens what the arguments and input_options name. With `follow`, running processes are read until
 * they end; without it, up to this moment. NULL on failure. */
struct input *input_open(const struct arguments *arguments, bool follow, GError **error);

/* Opens one path, whatever else the command line says. */
struct input *input_open_path(const char *path, GError **error);

/* Becomes the recorder of the process that -p names, in the mode of --mode, for this long or until
 * Ctrl-C. The duration may be 0, for no limit. NULL on failure. */
struct input *input_open_capture(uint64_t duration_ns, GError **error);

/* A second source of the same events, with a trace of its own that the caller frees. NULL where
 * they come only once, as from a pipe or a program. */
struct source *input_reopen(const struct input *input);

/* Asks a live source to deliver what has happened so far, and end. */
void input_stop(struct input *input);

/* Call between reads of the source: prints new notes, shows progress, and passes on Ctrl-C. */
void input_attend(struct input *input);

/* Prints the remaining notes, and frees the source, the symbols and the trace. */
void input_close(struct input *input);
