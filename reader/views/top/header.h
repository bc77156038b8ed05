/* The lines above every view of `top`. */
#pragma once

#include "reader/base/output.h"
#include "reader/views/top/watch.h"

/* What runs, its memory, its rates and, if the figures are not exact, a line that says why. */
void print_top_header(struct output *out, const struct watch *watch);
