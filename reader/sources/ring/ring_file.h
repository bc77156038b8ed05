/* An open ring file. If the file shrinks while it is read, the missing part reads as zeros. */
#pragma once

#include <glib.h>

#include "reader/model/process.h"
#include "ringbuf/read/view.h"

struct ring_file {
    char *path;
    int fd; /* kept while the ring is live, unless descriptors are scarce; else -1 */
    /* Its reader clears this only as a round begins, since a round that began while it was live
     * stops short of the ring's end. */
    bool live;
    bool is_undecided; /* its writer may be there even if it is not `live`, so the file must stay */
    int32_t writer_pid; /* in /proc, once it has been looked for; see procfs_find() */
    uint64_t size, bytes_on_disk;
    struct ring_view view;
    struct ring_header *writable_header; /* see ring_file_copy_mark() */
    struct shrink_guard *guards[3];      /* for the view's two mappings, and that one */
};

/* Returns NULL with one clear line in `error`. `*unfinished`, if given, then says whether the file
 * may only be waiting for its writer to publish it. */
struct ring_file *ring_file_open(const char *path, bool writable, bool *unfinished, GError **error);
void ring_file_close(struct ring_file *file);

/* Looks again whether a writer has it. `live` stays as it is. */
bool ring_file_has_writer(struct ring_file *file);

/* The pid under which /proc shows its writer, or a negative number if it does not. */
int32_t ring_file_writer_pid(struct ring_file *file);

/* The header's identity, with its start on the reader's clock. */
struct ring_identity ring_file_identity(const struct ring_file *file);

/* CLOCK_MONOTONIC as its writer would read it now, which is what heartbeats hold. */
uint64_t ring_file_writer_now(const struct ring_file *file);

/* Tells its writer that the recorder is there. It must have been opened as writable. */
void ring_file_beat(const struct ring_file *file);

/* How a ring that is no longer live says that its process ended. */
enum process_end process_end_in_header(const struct ring_header *header);

/* A copy of a table's text, which the caller frees; empty if the file does not have it. */
char *ring_file_text(const struct ring_file *file, uint64_t entry);

bool ring_file_has_shrunk(const struct ring_file *file);

/* The one word that any reader of a ledger writes. NULL if it may not. */
_Atomic uint32_t *ring_file_copy_mark(struct ring_file *file);
