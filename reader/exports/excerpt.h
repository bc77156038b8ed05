/* Writes the part of a stream that its filters select, so that reading the file without filters
 * gives the figures that reading the whole with them does. */
#pragma once

#include "reader/analyses/stats.h"
#include "reader/tracefile/trace_writer.h"

/* False for filters whose selection is not a history of its own: it has frees without their
 * allocations. */
bool excerpt_supports(const struct filter_settings *settings, GError **error);

/* Becomes a consumer of the stream, which owns it. */
struct excerpt *excerpt_new(struct stream *stream, struct trace_writer *writer);

/* Call when the stream has finished, before the writer is closed. Changes the trace's processes to
 * describe the excerpt. False if their totals cannot be known. */
bool excerpt_finish(struct excerpt *excerpt, GError **error);
