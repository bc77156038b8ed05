/* Turns the columns of a chunk back into events. */
#pragma once

#include "reader/model/event.h"
#include "reader/tracefile/chunk.h"
#include "reader/tracefile/file_ids.h"

struct event_decoder;

/* `trace` and `ids` must outlive the result. */
struct event_decoder *event_decoder_new(struct trace *trace, const struct file_ids *ids);
void event_decoder_free(struct event_decoder *decoder);

/* Turns to the next chunk of events, which must stay as it is while it is decoded. */
void event_decoder_begin(struct event_decoder *decoder, const struct chunk *chunk);

/* Decodes `count` events, and returns fewer only if the one after those is invalid. Their process,
 * thread and stack are the trace's; the ids in their words are still the file's, and unchecked. */
size_t event_decoder_read(struct event_decoder *decoder, struct event *events, size_t count);
