/* Applies --older-than. Whether a block is wanted is known only once it has lived that long or has
 * gone, so events wait here behind the oldest block that is undecided. A young block's calls are
 * taken out, so memory grows with what is live and with the other events of that period. */
#pragma once

#include "reader/base/owner.h"
#include "reader/model/event.h"
#include "reader/stream/filter.h"

struct age_selection *age_selection_new(struct owner *owner, struct filter *filter);

void age_selection_add(struct age_selection *selection, const struct event *events, size_t count);

/* No more events will come, so the blocks that are undecided are too young. */
void age_selection_end(struct age_selection *selection);

/* The events (struct event) that need wait no longer, given that all up to `now_ns` have been
 * added. They last until the next call. */
const GArray *age_selection_take(struct age_selection *selection, uint64_t now_ns);

/* The time of the first event that still waits, or UINT64_MAX. */
uint64_t age_selection_waiting_since(const struct age_selection *selection);
