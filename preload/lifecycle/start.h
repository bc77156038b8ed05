/* Starts tracing an image, at whichever hook is called first: after an exec, and again in each
 * forked child. */
#pragma once

#include "preload/state/process.h"

/* Starts tracing if this image has not tried yet. Returns whether it is traced. Either way
 * `next` can then be used. */
bool process_ensure_started(void);

/* For `attach`, which alone decides when an image starts. It may forget one once no thread is
 * within a hook, and each has zeroed state. */
bool process_start_attached(void);
void process_forget_image(void);

enum process_role {
    ROLE_NOT_TRACED,
    ROLE_OWNER,
    ROLE_VFORK_CHILD, /* shares the memory, and so the ring, of its suspended parent */
};

/* For the hooks that a vfork child may call. Starts tracing if need be. */
enum process_role process_role(void);
