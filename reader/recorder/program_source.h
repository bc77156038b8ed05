/* Runs a program under libtrace.so, and delivers its whole process tree without loss. */
#pragma once

#include "reader/model/source.h"
#include "reader/scan/inspector.h"
#include "reader/sources/ocaml/numbering.h"

struct program_options {
    char *const *settings;    /* "LIBTRACE_NAME=value", ending with NULL; or NULL */
    const char *trace_folder; /* NULL for the one that the environment gives */
    const char *allocator;    /* to run it on, as for preloads_add(); or NULL */
    GArray *pools;            /* struct pool_function; or NULL */
    bool keeps_rings;
    bool runs_ocaml;         /* somewhere in its tree, if not as the program itself */
    bool leaves_ocaml_alone; /* does not ask OCaml's runtime for its events */
    enum numbering ocaml_numbering;
    struct inspection_request inspection; /* of each process at its exit */
    bool output_to_stderr; /* our stdout carries a result that the program must not mix with */
};

/* Only once in a process. NULL on failure, with an error as from child_start(). Closing the source
 * waits for the program. */
struct source *program_source_open(struct trace *trace, char *const *argv,
                                   const struct program_options *options, GError **error);

/* The program's wait status, once the source has ended. */
int program_source_wait_status(const struct source *source);
