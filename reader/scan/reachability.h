/* The scan: stops a ring's process, and adds to the ring's reader the findings on which blocks are
 * unreachable and what holds the others. If there can be no scan, the finding says why. */
#pragma once

#include "reader/scan/module_names.h"
#include "reader/scan/snapshot.h"

/* `goals` is a set of enum inspection_goal. `at_exit` is NULL unless the process waits at its exit,
 * and is then the snapshot's `before_release`. */
void scan_reachability(struct ring_reader *reader, unsigned goals, struct module_names *names,
                       void (*at_exit)(struct ring_reader *reader));
