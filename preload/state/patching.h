/* What this process has of patches: from `tracereader attach`, or from a recorder's plan. A forked
 * child keeps it. */
#pragma once

#include "ringbuf/format/attachment.h"
#include "ringbuf/format/layout.h"

extern __attribute__((visibility("hidden"))) struct attachment attachment;

struct patching {
    enum plan_verdict verdict;
    bool has_malloc;       /* the plan has patched the executable's */
    char *const *settings; /* in place of the environment, while `attach` starts a ring */
};

extern __attribute__((visibility("hidden"))) struct patching patching;

/* The thread is within a patched function, so that any other that it calls is not the program's
 * doing. Unlike a shared library's code, an allocator's in the executable has no known range. */
extern __thread bool in_patched_function;

/* What is left of an obstacle that the hooks have found, or what the patches add. */
enum ring_obstacle patching_obstacle(enum ring_obstacle found);
