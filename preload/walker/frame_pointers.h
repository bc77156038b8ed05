/* The way to the caller of code that has no unwind data, but may keep a frame pointer. */
#pragma once

#include "preload/walker/host.h"
#include "preload/walker/sites.h"

/* Replaces the registers by the caller's. False if the frame pointer is evidently not this frame's.
 */
bool follow_frame_pointer(struct rule rule, struct unwinder *unwinder, struct walk_origin *at);
