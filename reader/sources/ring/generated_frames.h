/* Names one ring's frames of generated code from its process's perf map.
 *
 * A name must be that of the code that was there at the time. Most runtimes append to their map,
 * and a frame says how long it was. The JVM writes all of it at once, on request or as it ends, so
 * its names hold only for code that was met before then and has stayed in place. */
#pragma once

#include "reader/model/trace.h"
#include "reader/sources/ring/ring_file.h"
#include "ringbuf/format/runtimes.h"

struct generated_frames *generated_frames_new(struct trace *trace, struct ring_file *file);

/* Names the frames for which the map has come too late until now. The ring must still be open. */
void generated_frames_free(struct generated_frames *frames);

/* The trace's id for a frame in the ring. */
uint32_t generated_frames_add(struct generated_frames *frames,
                              const struct ring_generated_frame *stored);
