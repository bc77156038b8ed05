/* Notes in the ring how this image ends. Calls that come later are still recorded. */
#pragma once

#include <stdbool.h>

enum { EXIT_STATUS_MASK = 0xff };

/* The process is about to exit; `status` is -1 if it is not known. */
void process_note_exit(int status);

/* Nothing of the program's will run any more: notes the unjoined threads and the runtimes' blocks,
 * and lets a recorder inspect the process. */
void process_await_inspection(void);

/* The process is about to execute a program, or has failed to. */
void process_note_exec(const char *target, bool drops_preload);
void process_cancel_end(void);
