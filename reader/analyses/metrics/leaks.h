/* Decides which of the blocks that are still allocated count as leaks. */
#pragma once

#include "reader/analyses/analysis.h"

/* Adds each struct site to the profile as a leak, as a runtime's own, or as suppressed. */
void profile_add_leaks(struct profile *profile, struct analysis *analysis, const GArray *sites);
