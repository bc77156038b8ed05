/* Memory over time, as a small chart of text. */
#pragma once

#include "reader/analyses/timeline.h"
#include "reader/base/output.h"

/* The heap as bars, `rows` high, above a line for the time axis. Prints nothing for an empty heap.
 * Block characters are used only where the locale's variables say UTF-8. */
void print_heap_chart(struct output *out, struct timeline *timeline, uint64_t start_ns,
                      unsigned rows);

/* The same with RSS and mapped memory drawn on it, on one scale, and a legend. */
void print_memory_chart(struct output *out, struct timeline *timeline, uint64_t start_ns);

/* That chart for a screen: as wide as the output, and `rows` high above its time axis. */
void print_memory_panel(struct output *out, struct timeline *timeline, uint64_t start_ns,
                        unsigned rows, bool knows_heap);
