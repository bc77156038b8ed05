/* Shows and changes the modes of running processes, through their rings' headers. */
#pragma once

#include <glib.h>

#include "reader/model/ring_entry.h"

enum { KEEP_MODE = -1 };

struct mode_change {
    const struct ring_entry *entry;
    const GError *error; /* if not NULL, the ring could not be opened and the modes mean nothing */
    enum trace_mode before, after;
};

typedef void mode_change_visitor(const struct mode_change *change);

/* Sets `mode`, an enum trace_mode or KEEP_MODE, in process `pid` and, if `whole_tree`, in its
 * running descendants. False if one could not be reached: with `error` set if the process has no
 * ring, and else after telling `visit` why. */
bool control_modes(int pid, bool whole_tree, int mode, mode_change_visitor *visit, GError **error);
