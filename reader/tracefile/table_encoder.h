/* Writes what is new or changed in a trace's tables. The file's ids are the trace's, except for
 * strings: it holds only those that events name. */
#pragma once

#include "reader/base/owner.h"
#include "reader/model/trace.h"
#include "reader/tracefile/chunk.h"

struct table_encoder;

struct table_encoder *table_encoder_new(struct owner *owner, const struct trace *trace);

/* The file's id for one of the trace's strings. */
uint32_t table_encoder_string(struct table_encoder *encoder, uint32_t string);

/* Remembers the names that new threads have now, since later events may rename them. */
void table_encoder_notice_threads(struct table_encoder *encoder);

/* Each adds to `chunk`, and returns false if that filled up before everything was written.
 * Until the trace is `final`, ended processes and frames after an unnamed one are not looked at. */
bool table_encoder_write_tables(struct table_encoder *encoder, struct chunk *chunk, bool final);
bool table_encoder_write_symbols(struct table_encoder *encoder, struct chunk *chunk, bool final);
