/* Keeps a program that we run off the terminal, and collects the last lines that it prints.
 *
 * It writes to a pseudo-terminal, so it flushes each line as it would have, and gets no SIGPIPE if
 * it outlives us. Descriptors that are not terminals are passed on as they are. */
#pragma once

#include <unistd.h>

#include "reader/base/error.h"
#include "reader/base/output.h"

struct program_output {
    int fd;             /* to wait on; -1 once nothing more can come */
    GQueue lines;       /* safe text; the last may still be growing */
    GString *open_line; /* the raw text of that one, if it has not ended */
    bool shows_open_line;
    uint64_t dropped;
    int saved[STDERR_FILENO + 1]; /* our own descriptors, or -1 */
};

/* Until program_output_end_diversion(), our standard descriptors are those that the program is to
 * inherit. NULL on failure. */
struct program_output *program_output_divert(GError **error);
void program_output_end_diversion(struct program_output *output);
void program_output_free(struct program_output *output);

/* Takes what has come, without waiting. False if that was nothing. */
bool program_output_collect(struct program_output *output);

/* Prints the lines, after a note if there were more. */
void program_output_print(const struct program_output *output, struct output *out);
