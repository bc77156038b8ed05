/* The rings that `ls` and `clean` work on. */
#pragma once

#include "reader/commands/options.h"
#include "reader/sources/ring/catalog.h"

struct folders {
    struct catalog *catalog;
    GPtrArray *run_folders; /* their paths */
    char *names;            /* of the folders, for messages */
};

/* Lists the folders that the operands name, or the trace folder, with the run folders in them.
 * Those that a recorder is reading count only `with_recordings`. Unreadable rings get a note. */
bool folders_open(struct folders *folders, const struct arguments *arguments, bool with_recordings,
                  GError **error);
void folders_close(struct folders *folders);
