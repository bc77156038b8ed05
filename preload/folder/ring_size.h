/* How large a ring's blocks may grow. */
#pragma once

#include <stdint.h>

/* LIBTRACE_SIZE, or else a default. The folder must exist. A forked child keeps the answer. */
uint64_t ring_size(void);
