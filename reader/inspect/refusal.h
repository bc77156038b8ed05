/* Why the kernel would not let this process look into another. */
#pragma once

#include "reader/base/error.h"

enum inspection { INSPECT_STOP, INSPECT_MAP, INSPECT_READ, INSPECT_WRITE };

/* Sets `*error` to the cause behind errno `code`, with the remedy, and returns false. */
bool inspect_refused(GError **error, pid_t pid, enum inspection what, int code);
