/* Each process's counters: its heap, mapped memory, RSS and rates of allocation.
 *
 * Time is cut into stretches, and of each only the highest, lowest and last levels are drawn. The
 * stretches lengthen as a process ages, so the points grow with the logarithm of its life. */
#pragma once

#include "reader/exports/tracks/canvas.h"

struct memory_tracks;

/* `stretch_ns` fixes the length of the stretches, unless it is 0. With `every_change`, levels are
 * not summarised at all. */
struct memory_tracks *memory_tracks_new(struct canvas *canvas, uint64_t stretch_ns,
                                        bool every_change);

void memory_tracks_take(void *tracks, const struct step *steps, size_t count);
void memory_tracks_finish(struct memory_tracks *tracks, uint64_t time_ns);

/* What follows the name of a figure of the process's heap: "", " (estimated)" or " (incomplete)".
 * Equal results are the same pointer. */
const char *heap_caveat(const struct stream *stream, uint32_t process);
