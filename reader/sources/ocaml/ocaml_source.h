/* OCaml 5's .events rings as a source, alone or merged with another source's events.
 *
 * Each domain is a thread of its own, in the other source's process of that pid if there is one.
 * Phases are spans, and the runtime's names are in CATEGORY_COLLECTOR. */
#pragma once

#include "reader/model/source.h"
#include "reader/sources/ocaml/numbering.h"

struct ocaml_source_options {
    bool follow;              /* go on until the programs have ended */
    bool never_sleeps;        /* as in ring_source_options */
    const char *watch_folder; /* take in the files that appear here; may be NULL */
    bool remove_when_read;
    enum numbering numbering; /* NUMBERING_UNKNOWN lets each file's events tell */
};

struct source *ocaml_source_new(struct trace *trace, const struct ocaml_source_options *options);

/* These come before the first read. `writer_pid` is 0 unless the file was found by its process. */
bool ocaml_source_add_file(struct source *source, const char *path, int writer_pid, GError **error);

/* Adds each PID.events in the folder. One that cannot be read becomes a note. */
void ocaml_source_add_folder(struct source *source, const char *folder);

bool ocaml_source_has_files(const struct source *source);

/* Takes over `other`, which has the same trace. */
void ocaml_source_merge_with(struct source *source, struct source *other);
