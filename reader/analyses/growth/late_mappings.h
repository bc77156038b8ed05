/* Mappings that were made after a loss of events. A ledger has none, so each process's are judged
 * over the time that is left of it, and apart from the heap. */
#pragma once

#include "reader/analyses/growth/rising_sites.h"
#include "reader/stream/stream.h"

/* The stream owns it. */
struct late_mappings *late_mappings_new(struct stream *stream);

/* Give it every step that changes mappings, or is of their events. Returns whether it has taken
 * the change. */
bool late_mappings_take(struct late_mappings *late, const struct step *step);

/* Not under a filter that hides the unmappings whose sites are unknown. */
bool late_mappings_can_be_judged(const struct filter *filter);

/* A new array of struct rising_stack. A stack may have one for each process. */
GArray *late_mappings_find_rising(struct late_mappings *late, struct folding *folding);
