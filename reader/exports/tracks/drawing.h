/* Draws a stream as a timeline, while it is read, for any format that has a `track_writer`. */
#pragma once

#include "reader/exports/export.h"
#include "reader/exports/tracks/canvas.h"

/* Reads the job's stream to its end. The canvas is of that stream. */
void draw_timeline(struct export_job *job, struct canvas *canvas);

/* What turns the events' times into wall time. It is the one that held at the start, so that a
 * step of the wall clock changes no duration. Only known once there has been an event. */
uint64_t wall_offset_at_start(const struct stream *stream);
