/* Finds out what a path or a pid stands for, and opens the sources that it takes. Each function
 * returns NULL, with the cause, on failure. */
#pragma once

#include "reader/model/source.h"
#include "reader/sources/ocaml/numbering.h"
#include "reader/sources/ring/find_process.h"

struct open_options {
    bool follow;         /* read running processes until they end, and not only up to this moment */
    bool keeps_watching; /* a folder that is followed may be empty, and outlasts its processes */
    bool never_sleeps;   /* a read that finds nothing returns at once */
    enum numbering ocaml_numbering;
    /* Only for source_open_process(), which takes it over; or NULL. See ring/inspection.h. */
    struct ring_inspector *inspector;
};

/* One .trace file, where "-" is stdin; or ring files, OCaml .events files and folders of both.
 * `paths` ends with NULL. */
struct source *source_open_paths(struct trace *trace, char *const *paths,
                                 const struct open_options *options, GError **error);

/* A running process and its descendants. It needs libtrace's ring, or OCaml's, or both. */
struct source *source_open_process(struct trace *trace, int pid, const struct open_options *options,
                                   GError **error);

/* The calling process alone. The caller must keep its reading out of the ring. */
struct source *source_open_self(struct trace *trace, const struct open_options *options,
                                GError **error);

/* `root` and its descendants. Takes over `catalog`, and does not fail. */
struct source *source_open_tree(struct trace *trace, struct catalog *catalog,
                                const struct ring_entry *root, const struct open_options *options);

/* Says why the catalog of `folder` is empty, and returns false. */
bool fail_for_no_rings(const struct catalog *catalog, const char *folder, GError **error);
