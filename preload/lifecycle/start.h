/* Starts tracing an image, at whichever hook is called first: after an exec, and again in each
 * forked child. */
#pragma once

#include "preload/state/process.h"

/* Starts tracing if this image has not tried yet. Returns whether it is traced. Either way
 * `next` can then be used. */
bool process_ensure_started(void);

enum process_role {
    ROLE_NOT_TRACED,
    ROLE_OWNER,
    ROLE_VFORK_CHILD, /* shares the memory, and so the ring, of its suspended parent */
};

/* For the hooks that a vfork child may call. Starts tracing if need be. */
enum process_role process_role(void);
