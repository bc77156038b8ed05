/* The options of the analyses, the same for every command that presents them. */
#pragma once

#include "reader/analyses/analysis.h"
#include "reader/base/output.h"
#include "reader/commands/reading.h"

/* --fold, --no-fold and --suppressions. */
extern const struct option_group analysis_options;

/* Parsers for a command's own --by (const struct metric *) and --at (no target). */
option_parser option_metric, option_at;

/* What --by takes. The caller frees them. */
char **metric_names(void);

/* What those options asked for. It lasts as long as the program. */
const struct analysis_settings *chosen_analysis_settings(void);

/* A new analysis of the reading, with those settings. */
struct analysis *start_analysis(const struct reading *reading);

/* False if --at was given, and the metric (which may be NULL) takes no moment. */
bool check_moment_applies(const struct metric *metric, GError **error);

/* Reads to the end, finishes the stream, and returns the metric's profile: as of --at, if given.
 * The analysis must be new. */
struct profile *read_profile(struct reading *reading, struct analysis *analysis,
                             const struct metric *metric);

/* The list of metrics, for --help. */
void print_metrics_help(struct output *out);
