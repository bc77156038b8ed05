/* An export request in the making: spans or metrics, under the resource of their process. */
#pragma once

#include "reader/analyses/stats.h"
#include "reader/exports/otlp/settings.h"
#include "reader/stream/stream.h"

struct otlp_batch {
    enum otlp_signal signal;
    const struct trace *trace;
    GHashTable *attributes; /* the user's, which override ours */
    const char *host;       /* or NULL */

    struct otlp_message message;
    const struct process *process; /* whose resource is open; NULL in an empty batch */
    uint64_t items;                /* spans or data points */
};

/* The field that each span or metric then goes in. */
enum { OTLP_ITEM = 2 };

/* Opens the list of the process's spans or metrics, unless that is open. */
void otlp_batch_enter(struct otlp_batch *batch, const struct process *process);

bool otlp_batch_is_full(const struct otlp_batch *batch);

/* Returns the request of a batch that is not empty, and empties it. */
GBytes *otlp_batch_take(struct otlp_batch *batch);

/* An id for something that has a `number` within its process. It is never 0, and is the same in
 * each export of the same trace. */
uint64_t otlp_derived_id(const struct trace *trace, const struct process *process, uint64_t number);

/* Call when a span begins, and add it when it ends. */
void otlp_place_span(void *state, struct span *span);
void otlp_add_span(struct otlp_batch *batch, const struct span *span);

void otlp_add_metrics(struct otlp_batch *batch, const struct process_stats *entry,
                      struct stream_times times);
