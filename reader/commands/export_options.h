/* The choice of an export format, and the options that only some formats take. */
#pragma once

#include "reader/commands/options.h"
#include "reader/exports/export.h"

/* What --format takes. The caller frees them. */
char **format_names(void);
option_parser option_format; /* const struct export_format * */

extern const struct option_group export_endpoint_options;
extern const struct option_group export_interval_options;
extern const struct option_group export_follow_options, export_metric_options,
    export_baseline_options, export_timeline_options;

/* NULL if an option was given that the format does not take. */
const struct export_settings *chosen_export_settings(const struct export_format *format,
                                                     GError **error);
