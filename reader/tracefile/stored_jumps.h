/* The modules' jump maps as records: each of a map's functions, and then one that ends it. */
#pragma once

#include "reader/base/owner.h"
#include "reader/model/trace.h"
#include "reader/tracefile/bytes.h"

struct jump_encoder *jump_encoder_new(struct owner *owner, const struct trace *trace);

/* Appends a record, or returns false if none is left. The frames' symbols must be written first. */
bool jump_encoder_write_next(struct jump_encoder *encoder, struct byte_buffer *records);

/* `symbols` has each struct symbol that has been read, by the file's id of its frame. */
struct jump_decoder *jump_decoder_new(struct owner *owner, struct trace *trace,
                                      GHashTable *symbols);

void jump_decoder_read_function(struct jump_decoder *decoder, struct byte_cursor *fields);
void jump_decoder_end_map(struct jump_decoder *decoder, struct byte_cursor *fields);

/* Gives the module the map that was read for the file's module `index`, if there is one. */
void jump_decoder_hand_over(struct jump_decoder *decoder, uint32_t index, struct module *module);
