/* What a forked child takes over from its parent's ring, which it cannot see itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Call in the parent, before the fork. */
void inheritance_prepare(void);

/* Whether a recorder was reading the parent then, and so is about to read the child. */
bool inherits_recorder(void);

/* For the child's header, if that recorder had raised the mode; else 0. */
uint64_t inherited_mode_lease(void);

/* 1 for the first that its parent forked. */
uint32_t inherited_place_among_children(void);
