/* Ring files as their headers describe them, linked into process trees. */
#pragma once

#include <glib.h>

#include "reader/model/process.h"
#include "ringbuf/format/layout.h"

struct ring_entry {
    char *path;
    char *folder; /* NULL unless it was found by its pid; see catalog_folder_of() */
    struct ring_identity identity;
    char *executable;
    char **argv; /* ends with NULL */
    enum trace_mode mode;
    enum process_end end;   /* END_RUNNING exactly if the ring was live when it was listed */
    int32_t exit_status;    /* as in struct process */
    uint64_t allocations;   /* so far */
    uint64_t bytes_on_disk; /* what the sparse file really takes */

    struct ring_entry *parent; /* NULL for the root of a tree */
    enum process_origin origin;
    bool had_parent_ring; /* whether or not that is listed */
    bool has_successor;   /* the ring of the program that it executed is listed */
    int32_t recent_children[RING_RECENT_CHILDREN];
    uint64_t last_seen_ns; /* its end, or else the moment of listing */
};

struct catalog;

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);

/* Adds a ring file, or returns NULL with one clear line for a missing, foreign or newer file. */
struct ring_entry *catalog_add_file(struct catalog *catalog, const char *path, GError **error);

/* Adds the rings in `folder` that are not yet listed. False if the folder cannot be read. A file
 * that is named like a ring but cannot be read is left in catalog_problems(). */
bool catalog_add_folder(struct catalog *catalog, const char *folder, GError **error);

/* Whether a folder was listed, so that a child's ring is missing if it is not here. */
bool catalog_has_folder(const struct catalog *catalog);

/* Every entry, oldest first, with parents linked. The catalog owns the array. */
const GPtrArray *catalog_entries(struct catalog *catalog);

/* One line for each ring file that could not be read. */
const GPtrArray *catalog_problems(const struct catalog *catalog);

/* The root of the tree that started last, leaving out tracereader's own; or NULL. */
struct ring_entry *catalog_newest_root(struct catalog *catalog);

/* Adds the ring that the running process `pid` writes, and the other rings in its folder. NULL,
 * with the cause, if there is no such process or it is not traced. */
struct ring_entry *catalog_add_process(struct catalog *catalog, int pid, GError **error);

/* The path of that ring alone, which the caller frees. */
char *find_ring_of_process(int pid, GError **error);

/* Where the rings of its children appear, even if its own was deleted. The caller frees it. */
char *catalog_folder_of(const struct ring_entry *entry);

/* A thread whose folder in /proc shows the process: `pid`, unless the main thread has exited. */
int living_thread_of(int pid);

/* How a ring that is no longer live says that its process ended. */
enum process_end process_end_in_header(const struct ring_header *header);

bool ring_entry_descends_from(const struct ring_entry *entry, const struct ring_entry *root);

/* The folder that a traced program would use in this environment; the caller frees it. NULL, with
 * the cause, for a default folder that is a symbolic link or another user's. It need not exist. */
char *catalog_default_folder(GError **error);
