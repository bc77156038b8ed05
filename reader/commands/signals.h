/* How tracereader itself takes signals. A signal that was ignored at the start stays ignored, so
 * a program that we run inherits what it would have. */
#pragma once

#include <stdbool.h>

/* Makes a write to a closed pipe fail instead of killing us, so that commands can clean up. */
void signals_defer_broken_pipe(void);

/* If `write_error` is EPIPE, ends as any filter would have: by SIGPIPE, without a message. */
void signals_end_if_pipe_broke(int write_error);

/* From now on, the first SIGINT or SIGTERM only sets signals_interrupted(). A second one kills. */
void signals_catch_interrupt(void);
bool signals_interrupted(void);

/* Makes SIGHUP an interrupt too, and calls `clean_up` from the handler of a second interrupt or of
 * another signal that kills. */
void signals_before_dying(void (*clean_up)(void));
