/* Turns a name in a perf map into the one that the language's own source has. */
#pragma once

#include "reader/model/trace.h"

/* `runtime` is the path of the frame's module. The strings are the trace's. */
struct location generated_location(struct trace *trace, const char *runtime, const char *name);
