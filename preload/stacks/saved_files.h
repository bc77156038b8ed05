/* Copies into the ring's tables what a reader needs of a file that it may never find. A process
 * spends at most 16 MiB on that, and a quarter of its tables. */
#pragma once

#include "ringbuf/format/saved_file.h"

enum saving {
    SAVING_IN_NEED,
    /* The file may never vanish, so only its symbols are saved, within a further 1 MiB. */
    SAVING_AHEAD,
};

void saved_files_start_process(void);

/* Each returns a list of struct ring_file_part, or 0 if there is no room or the file is unfit. */

ring_ref save_file_range(long fd, uint64_t offset, uint64_t size);

/* A module's symbols and, if they fit as well, its debug sections; none of its code or data. */
ring_ref save_module_names(long fd, enum saving when);
