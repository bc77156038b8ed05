/* For --heap: puts the blocks of one named heap in the place of malloc's, so that every analysis
 * answers for that heap. */
#pragma once

#include "reader/base/owner.h"
#include "reader/model/event.h"
#include "reader/stream/filter.h"

struct heap_selection;

struct heap_selection *heap_selection_new(struct owner *owner, struct filter *filter);

/* The events that stand for `events`, which last until the next call. Sets `*count` to theirs. */
const struct event *heap_selection_apply(struct heap_selection *selection,
                                         const struct event *events, size_t *count);
