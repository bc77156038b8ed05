/* Decides which of the blocks that are still allocated count as leaks. */
#pragma once

#include "reader/analyses/analysis.h"

/* Adds the blocks of each struct site to the profile as leaks, as a runtime's own, or as
 * suppressed. They are those of one process, or for NULL the sum over the analysis's live scope. */
void profile_add_leaks(struct profile *profile, struct analysis *analysis, const GArray *sites,
                       const struct process *only);

/* Sets apart the sites that the user's suppressions name, and lists the rules that were used. */
struct leak_sorter {
    struct profile *profile;
    struct analysis *analysis;
    struct amount *by_rule;
};

void leak_sorter_init(struct leak_sorter *sorter, struct profile *profile,
                      struct analysis *analysis);

/* Whether a rule matches the stack. If so, the amount counts as that rule's. */
bool leak_sorter_suppresses(struct leak_sorter *sorter, uint32_t stack, struct amount amount);

/* Adds the profile's rows, which have `suppression_columns`. */
void leak_sorter_finish(struct leak_sorter *sorter);

extern const struct quantity suppression_columns[];
