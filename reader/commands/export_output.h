/* Where an export goes: a file, stdout, a folder, or nowhere. What was there stays until the export
 * has succeeded. */
#pragma once

#include "reader/base/output_file.h"
#include "reader/exports/export.h"

struct export_output {
    const char *path;
    struct output *out; /* NULL unless it is a file or stdout */
    struct output_file file;
    bool is_folder;
    struct output_folder folder;
};

/* A .trace or a ring, which no other output may replace. */
bool is_recording(const char *path);

/* `path` may be NULL. */
bool export_output_open(struct export_output *output, const struct export_format *format,
                        const char *path, GError **error);

bool export_output_is_stdout(const struct export_output *output);

/* See export_publish(). It may change `out`, also on failure. */
bool export_output_publish(struct export_output *output, GError **error);

/* One of these ends each output. */
bool export_output_keep(struct export_output *output, GError **error);
void export_output_abandon(struct export_output *output);
