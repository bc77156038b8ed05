/* The file that -o names, or stdout for "-". */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct output_file {
    int fd;
    char *name; /* for messages */
    bool is_stdout;
    mode_t new_mode; /* to be set when it is emptied, or 0 */

    char *created;     /* the path to remove if the output is abandoned, or NULL */
    char *destination; /* the path that `created` is to replace, or NULL */
};

/* The mode of a file that is created, before the umask. One that exists keeps its own, unless it is
 * to be private and everyone can read it. */
enum output_mode {
    OUTPUT_SHARED = 0666,
    OUTPUT_PRIVATE = 0600, /* for a .trace, which holds the programs' arguments */
};

/* Each refuses a terminal, and a file that another command is writing. A pipe or a device is always
 * written directly. */

/* Opens `path` itself. What it holds stays until output_file_empty(). */
bool output_file_open(struct output_file *file, const char *path, enum output_mode mode,
                      GError **error);
bool output_file_empty(struct output_file *file, GError **error);

/* Creates STEM.EXTENSION, or STEM-2.EXTENSION and so on if that exists. */
bool output_file_open_new(struct output_file *file, const char *stem, const char *extension,
                          enum output_mode mode, GError **error);

/* Opens a file that takes the place of `path` only when it is kept. */
bool output_file_open_replacement(struct output_file *file, const char *path, enum output_mode mode,
                                  GError **error);

/* One of these ends each output. Abandoning removes the file if it was created for this. */
bool output_file_keep(struct output_file *file, GError **error);
void output_file_abandon(struct output_file *file);
