/* A stretch of time in which running processes are recorded in a mode of the recorder's choice.
 * The capture becomes their recorder, raises their modes, and puts those back. */
#pragma once

#include "reader/model/source.h"

struct capture_options {
    enum trace_mode mode;
    uint64_t duration_ns; /* 0 for no limit */
};

/* What process `pid` and its descendants do from now on. NULL, with the cause and nothing changed,
 * if one of them has a recorder or its ring cannot be written. One at a time.
 *
 * At its end, the source puts back each mode that nobody else has changed, also in children that
 * have only just been forked. */
struct source *capture_open(struct trace *trace, int pid, const struct capture_options *options,
                            GError **error);

/* Puts back the modes of the processes that were read so far, from the handler of a fatal signal.
 */
void capture_end_in_haste(void);
