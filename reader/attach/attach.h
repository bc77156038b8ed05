/* Starts and stops tracing a process that was not preloaded. docs/attach.md has the method.
 *
 * Whenever this process dies, the other goes on unharmed, and either call can be made anew. */
#pragma once

#include <stdint.h>

#include "reader/base/error.h"

struct attach_options {
    const char *library;   /* the path of libtrace.so */
    char *const *settings; /* "LIBTRACE_NAME=value", ending with NULL; or NULL */
    const char *folder;    /* for the rings, as the process sees it; or NULL */
    GArray *pools;         /* struct pool_function; or NULL */
};

/* `*pause_ns` is the longest time for which any thread was kept from its work. */
bool attach_process(int pid, const struct attach_options *options, uint64_t *pause_ns,
                    GError **error);
bool detach_process(int pid, uint64_t *pause_ns, GError **error);
