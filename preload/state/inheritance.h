/* What a forked child takes over from its parent's ring, which it cannot see itself. */
#pragma once

#include <stdbool.h>

/* Call in the parent, before the fork. */
void inheritance_prepare(void);

/* Whether a recorder was reading the parent then, and so is about to read the child. */
bool inherits_recorder(void);
