/* Turns the columns of a chunk back into events. */
#pragma once

#include "reader/model/event.h"
#include "reader/tracefile/chunk.h"

struct event_decoder;

struct event_decoder *event_decoder_new(void);
void event_decoder_free(struct event_decoder *decoder);

/* Turns to the next chunk of events, which must stay as it is while it is decoded. */
void event_decoder_begin(struct event_decoder *decoder, const struct chunk *chunk);

/* Decodes `count` events, and returns fewer only if the one after those is invalid. All their ids
 * are the file's, and unchecked. */
size_t event_decoder_read(struct event_decoder *decoder, struct event *events, size_t count);
