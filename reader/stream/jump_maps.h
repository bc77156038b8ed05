/* Chooses what a .trace keeps of its binaries' code, so that it reads the same without them. */
#pragma once

#include "reader/symbols/symbols.h"

/* Gives a jump map to each module whose binary or earlier map is at hand. Call it once all frames
 * are there. */
void make_jump_maps(struct trace *trace, struct symbols *symbols);
