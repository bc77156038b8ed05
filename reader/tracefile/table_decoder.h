/* Adds what a file's chunks define to a trace's tables. */
#pragma once

#include "reader/base/owner.h"
#include "reader/tracefile/chunk.h"
#include "reader/tracefile/file_ids.h"

struct table_decoder;

struct table_decoder *table_decoder_new(struct owner *owner, struct trace *trace);

/* Lives as long as the decoder. */
const struct file_ids *table_decoder_ids(const struct table_decoder *decoder);

/* Takes in a chunk of tables or of symbols. A frame gets its symbol only if that was read first.
 * Returns NULL, or a static string that says what is wrong; the tables are consistent either way.
 */
const char *table_decoder_read(struct table_decoder *decoder, const struct chunk *chunk);
