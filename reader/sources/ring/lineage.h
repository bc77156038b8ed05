/* Works out which ring is whose child. A forked child knows its parent's ring; a program that was
 * executed knows only its pid and its parent's, since the shim leaves the environment alone. */
#pragma once

#include <glib.h>

#include "reader/base/owner.h"
#include "reader/model/ring_entry.h"

/* How long a started program may take to load before its ring exists. */
#define LINEAGE_LONGEST_LOAD_NS INT64_C(10000000000)

struct lineage;

struct lineage *lineage_new(struct owner *owner);

/* Sets the entry's parent and origin. Entries come oldest first, and outlive `lineage`. */
void lineage_link(struct lineage *lineage, struct ring_entry *entry);

/* Lets go of the entries for which `is_unneeded` holds, which gets each as its value. */
void lineage_forget(struct lineage *lineage, GHRFunc is_unneeded, void *context);
