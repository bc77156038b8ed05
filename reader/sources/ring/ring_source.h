/* Ring files as a source. */
#pragma once

#include "reader/model/source.h"
#include "reader/sources/ring/source_options.h"

/* Takes over `catalog`. A ring that cannot be read becomes a note, so this does not fail. */
struct source *ring_source_open(struct trace *trace, struct catalog *catalog,
                                const struct ring_source_options *options);

/* Tells the source how the caller's own child ended, which no ring can know. */
void ring_source_child_ended(struct source *source, int pid, int wait_status, bool was_childless);

/* The newest process whose ring was live at the last look, or NULL. */
const struct process *ring_source_find_running(struct source *source);
