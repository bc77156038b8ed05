/* Functions that would read alike get longer labels: "grow(int)", or "init (net.c)". So do
 * modules: "a/plugin.so". */
#pragma once

#include "reader/analyses/code/codes.h"

struct namesakes *namesakes_new(struct owner *owner);

/* Labels a new function or module. That may lengthen an earlier one's label, whose old text stays
 * valid. */
void namesakes_add(struct namesakes *namesakes, struct code *function);
