/* The copy of libtrace.so in the process: loading it, and its struct attachment. */
#pragma once

#include "reader/attach/errand.h"
#include "ringbuf/format/attachment.h"

/* The target must have listed its modules, and have a `library`. Also takes over the `runner`,
 * `work_area` and `annexes` of an earlier reader. Fails for a library that was preloaded, or is of
 * another build.
 */
bool library_read(struct target *target, struct attachment *attachment, GError **error);

/* Stores one field of that struct in the process. */
#define library_store(target, copy, field, error)                                         \
    target_write(target, library_attachment(target) + offsetof(struct attachment, field), \
                 &(copy)->field, sizeof((copy)->field), error)
uint64_t library_attachment(const struct target *target);

/* Has the process load a copy of the file, which it need not be able to reach. Then lists the
 * modules again. */
bool library_load(struct target *target, const char *path, const GArray *unsafe_code,
                  GError **error);
