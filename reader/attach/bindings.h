/* Binds a stopped process's calls to the hooks that are not the allocator's, as a preload would
 * have: in each module's table of addresses, and for later look-ups in the symbols themselves. */
#pragma once

#include "reader/attach/target.h"
#include "ringbuf/format/attachment.h"

enum binding { BIND_TO_HOOKS, BIND_TO_DEFINITIONS };

/* The loader must be idle. The process can go on after any part of this. */
bool bindings_set(const struct target *target, const struct attachment *attachment,
                  enum binding binding, GError **error);
