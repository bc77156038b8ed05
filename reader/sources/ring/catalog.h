/* Ring files as their headers describe them, linked into process trees. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "reader/model/ring_entry.h"

struct catalog {
    GPtrArray *problems; /* one line for each ring file that could not be read */
    guint passed_over;   /* how many rings that may be missed were left out */
    bool has_folder;     /* one was listed, so a child's ring is missing if it is not here */
    GHashTable *paths;   /* the files that need no second look -> the last listing that had each */

    GPtrArray *entries;   /* use catalog_entries() */
    guint linked;         /* the entries before this one are sorted and have their parents */
    GHashTable *by_image; /* identity.id -> entry */
    struct lineage *lineage;
    guint listings;
    struct owner *owner;
};

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);

/* Adds a ring file, or returns NULL with one clear line for a missing, foreign or newer file. */
struct ring_entry *catalog_add_file(struct catalog *catalog, const char *path, GError **error);

/* Adds the rings in `folder` that are not yet listed. False if the folder cannot be read. A file
 * that is named like a ring but cannot be read is left in `problems`. */
bool catalog_add_folder(struct catalog *catalog, const char *folder, GError **error);

/* For a file of a folder whose listing began at `listed_wall_ns`. NULL if it is no ring, or is too
 * new and waits for the next listing. */
struct ring_entry *catalog_add_listed(struct catalog *catalog, const char *path,
                                      int64_t listed_wall_ns);

/* Leaves such a file out of this listing and all later ones. */
void catalog_pass_over(struct catalog *catalog, const char *path, bool may_be_missed);

/* For a reader that follows a folder for weeks. Frees the entries that are not needed at `now_ns`,
 * whose children pass to their parents, and forgets the files that the last listing did not have.
 */
void catalog_forget(struct catalog *catalog, uint64_t now_ns);

/* Every entry, oldest first, with parents linked. The catalog owns the array. */
const GPtrArray *catalog_entries(struct catalog *catalog);

/* The root of the tree that started last, leaving out tracereader's own; or NULL. */
struct ring_entry *catalog_newest_root(struct catalog *catalog);

/* Of that user's folder within the temporary one. The caller frees it. */
char *catalog_default_name(uid_t user);

/* The folder that a traced program would use in this environment; the caller frees it. NULL, with
 * the cause, for a default folder that is a symbolic link or another user's. It need not exist. */
char *catalog_default_folder(GError **error);
