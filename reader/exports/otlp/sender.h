/* Sends one signal's batches from a thread of its own, through a bounded queue. A batch is retried
 * as OTLP asks, until the endpoint's timeout. */
#pragma once

#include "reader/exports/otlp/settings.h"

/* Counts of spans or data points. */
struct otlp_delivery {
    uint64_t sent, dropped;
    char problem[128]; /* why the first ones were dropped */
};

/* A `live` sender never makes its caller wait: what finds the queue full is dropped. Any other one
 * waits for room, but drops all that follows a batch that timed out. `endpoint` must outlast it. */
struct otlp_sender *otlp_sender_start(const struct otlp_endpoint *endpoint, bool live);

/* Takes over `body`, which holds so many `items`. */
void otlp_sender_put(struct otlp_sender *sender, GBytes *body, uint64_t items);

/* So far. */
struct otlp_delivery otlp_sender_delivery(struct otlp_sender *sender);

/* Says that nothing more will come. A live sender then has one timeout for all that is left. */
void otlp_sender_close(struct otlp_sender *sender);

/* Waits for a closed sender, and frees it. */
struct otlp_delivery otlp_sender_join(struct otlp_sender *sender);
