/* Which program this is, and which process runs it. */
#pragma once

#include "ringbuf/write/writer.h"

/* The environment, also before the C library has set `environ`. */
char *const *program_environment(void);

/* Whether the loader has yet to start the C library. Only then does the second work, which says
 * what AT_SECURE does. Neither calls another library. */
bool program_is_being_loaded(void);
bool program_is_privileged(void);

/* Copies the program's path and arguments before it can change them. A forked child keeps them. */
void program_remember(void);

const char *program_executable(void);
uint64_t program_start_in_file_time(void); /* by the clock that dates files, in ns */
bool program_has_argument(bool (*test)(const char *argument));

/* Stores the above, and the process's place in its tree, in a new ring's header. */
void program_describe(struct ring_writer *ring);
