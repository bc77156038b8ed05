/* The filters' options, the same for every command that reads. */
#pragma once

#include "reader/commands/options.h"
#include "reader/stream/filter.h"

extern const struct option_group filter_options;

/* Does what --to would. */
bool end_window_at(const char *text, GError **error);

/* What the options asked for; NULL if they contradict each other. */
const struct filter_settings *chosen_filters(GError **error);
