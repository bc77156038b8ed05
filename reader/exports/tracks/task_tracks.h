/* Tasks on a timeline. A task's life is a slice on a spare track, with its spans inside. Its turns
 * are slices on the threads that ran it, and an arrow leads from each signal to its next turn. */
#pragma once

#include "reader/exports/tracks/canvas.h"
#include "reader/stream/stream.h"

struct task_tracks;

struct task_tracks *task_tracks_new(struct canvas *canvas);

/* Call after the spans have had the step. */
void task_tracks_take(struct task_tracks *tracks, const struct step *step);
void task_tracks_finish(struct task_tracks *tracks, uint64_t time_ns);

/* Where to draw the span's beginning or its end, which is at `time_ns`. */
struct track *task_tracks_place_span(struct task_tracks *tracks, const struct span *span,
                                     uint64_t time_ns);

/* Call when a span's end has been drawn. */
void task_tracks_leave_span(struct task_tracks *tracks, const struct span *span);
