/* A source that can be read any number of times, with the same events and the same ids. */
#pragma once

#include "reader/commands/input.h"
#include "reader/tracefile/trace_writer.h"

/* Passes every event to the writer. It stops at Ctrl-C or a failed write, unless it `runs_program`,
 * which must be seen to its end. */
void input_write_all(struct input *input, struct trace_writer *writer, bool runs_program);

/* Returns a descriptor of a .trace with the events of what the arguments name, or -1. Anything but
 * a .trace file is read to its end for that, into a nameless file in $TMPDIR. */
int input_copy(const struct arguments *arguments, GError **error);
