/* Turns events into the columns of a chunk. */
#pragma once

#include "reader/model/event.h"
#include "reader/tracefile/chunk.h"

struct event_encoder;

/* What a new encoder writes decodes without anything before it. It is freed with g_free(). */
struct event_encoder *event_encoder_new(void);

/* The events' ids must be the file's. */
void event_encoder_add(struct event_encoder *encoder, struct chunk *chunk,
                       const struct event *events, size_t count);
