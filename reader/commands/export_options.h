/* The options that only some export formats take. */
#pragma once

#include "reader/commands/options.h"
#include "reader/exports/export.h"

extern const struct option_group export_endpoint_options;
extern const struct option_group export_interval_options;
extern const struct option_group export_follow_options, export_metric_options,
    export_baseline_options, export_timeline_options;

/* NULL if an option was given that the format does not take. */
const struct export_settings *chosen_export_settings(const struct export_format *format,
                                                     GError **error);
