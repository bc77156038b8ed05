/* Writes a stream of events, and the tables that they refer to, as a .trace. */
#pragma once

#include "reader/model/source.h"
#include "reader/tracefile/chunk_output.h"

struct trace_writer;

/* `fd` may be a pipe, and stays the caller's. After a failed write, the writer drops what it is
 * given, and the file reads up to there. */
struct trace_writer *trace_writer_open(int fd, const struct trace *trace);

void trace_writer_add(struct trace_writer *writer, const struct event *events, size_t count);

/* Sends everything so far on its way to the file, with the symbols that the frames have now. A
 * frame's symbol is written only once. */
void trace_writer_flush(struct trace_writer *writer);

/* After the last events. Does nothing with NULL, or with one that is too large. */
void trace_writer_add_digest(struct trace_writer *writer, const struct digest *digest);

/* The errno of a write that has failed, or 0. */
int trace_writer_error(const struct trace_writer *writer);

/* Writes the trace's final state and the remaining symbols, and frees the writer. */
struct output_result trace_writer_close(struct trace_writer *writer);
