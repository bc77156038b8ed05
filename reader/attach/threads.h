/* Judges stopped threads by their stacks: a thread in a system call may still hold any lock. */
#pragma once

#include "reader/attach/stacks.h"
#include "ringbuf/format/attachment.h"

/* A thread that holds no lock of the C library, the loader or the allocator, is in no signal's
 * handler, and has no frame in `unsafe_code`; or NULL. One that waits anyway is preferred. */
const struct stopped_thread *thread_to_borrow(const struct target *target, struct stacks *stacks,
                                              const struct stopped_process *process,
                                              const GArray *unsafe_code);

/* Whether it is within a hook, in a way that uses the library's memory. */
bool thread_uses_library(const struct target *target, struct stacks *stacks,
                         const struct stopped_thread *thread, const struct attachment *attachment);

/* Whether its thread pointer is one that the C library has set up. */
bool thread_has_storage(const struct target *target, const struct stopped_thread *thread);
