/* Ring files as their headers describe them, linked into process trees. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "reader/model/ring_entry.h"

struct catalog;

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);

/* Adds a ring file, or returns NULL with one clear line for a missing, foreign or newer file. */
struct ring_entry *catalog_add_file(struct catalog *catalog, const char *path, GError **error);

/* Adds the rings in `folder` that are not yet listed. False if the folder cannot be read. A file
 * that is named like a ring but cannot be read is left in catalog_problems(). */
bool catalog_add_folder(struct catalog *catalog, const char *folder, GError **error);

/* For a file of a folder whose listing began at `listed_wall_ns`. NULL if it is no ring, or is too
 * new and waits for the next listing. */
struct ring_entry *catalog_add_listed(struct catalog *catalog, const char *path,
                                      int64_t listed_wall_ns);

/* Leaves such a file out of this listing and all later ones. */
void catalog_pass_over(struct catalog *catalog, const char *path, bool may_be_missed);

/* How many rings that may be missed were passed over. */
guint catalog_passed_over(const struct catalog *catalog);

/* How many files the folders had, when they were last listed. */
guint catalog_file_count(const struct catalog *catalog);

/* For a reader that follows a folder for weeks. Frees the entries that are not needed at `now_ns`,
 * whose children pass to their parents, and forgets the files that the last listing did not have.
 */
void catalog_forget(struct catalog *catalog, uint64_t now_ns);

/* Whether a folder was listed, so that a child's ring is missing if it is not here. */
bool catalog_has_folder(const struct catalog *catalog);

/* Every entry, oldest first, with parents linked. The catalog owns the array. */
const GPtrArray *catalog_entries(struct catalog *catalog);

/* One line for each ring file that could not be read. */
const GPtrArray *catalog_problems(const struct catalog *catalog);

/* The root of the tree that started last, leaving out tracereader's own; or NULL. */
struct ring_entry *catalog_newest_root(struct catalog *catalog);

/* Where the rings of its children appear, even if its own was deleted. The caller frees it. */
char *catalog_folder_of(const struct ring_entry *entry);

/* Of that user's folder within the temporary one. The caller frees it. */
char *catalog_default_name(uid_t user);

/* The folder that a traced program would use in this environment; the caller frees it. NULL, with
 * the cause, for a default folder that is a symbolic link or another user's. It need not exist. */
char *catalog_default_folder(GError **error);
