/* Lists the live blocks that the variables of libc and of the C++ runtime still lead to. A stack
 * cannot tell those from lost ones: the global std::locale is made like any other. */
#pragma once

#include "preload/state/lanes.h"

/* As the image ends. A later list replaces an earlier one. */
void runtime_blocks_record(struct lane *lane);
