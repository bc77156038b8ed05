/* A folder of results, which is filled under another name and takes its place when it is kept. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct output_folder {
    char *name;    /* for messages */
    char *filling; /* the path under which to create files; it may hold no folders */
    char *destination;
};

typedef bool output_folder_test(const char *file_name);

/* A folder that exists is refused unless it holds nothing but files that are `replaceable`. */
bool output_folder_open(struct output_folder *folder, const char *path,
                        output_folder_test *replaceable, GError **error);

/* Adds to one of its files, unless `*error` is set already. No file stays open, since there may be
 * more of them than descriptors. */
void output_folder_append(const struct output_folder *folder, const char *name, const void *bytes,
                          size_t size, GError **error);

/* One of these ends each output. */
bool output_folder_keep(struct output_folder *folder, GError **error);
void output_folder_abandon(struct output_folder *folder);
