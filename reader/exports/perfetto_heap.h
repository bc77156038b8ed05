/* Heap dumps, from which Perfetto draws flame graphs: for each process, one at its peak and one at
 * its end. */
#pragma once

#include "reader/exports/perfetto_packets.h"
#include "reader/exports/tracks/canvas.h"

/* Becomes a consumer of the canvas's stream, which owns it. */
struct heap_dumps *heap_dumps_new(struct canvas *canvas, struct packets *packets);

/* Call when the stream has finished. Dumps the processes that have not ended. */
void heap_dumps_finish(struct heap_dumps *dumps);
