/* Copies into the ring's tables what a reader needs of a file that it may never find. */
#pragma once

#include "preload/stacks/file_view.h"
#include "ringbuf/format/saved_file.h"

void saved_files_start_process(void);

/* Each returns a list of struct ring_file_part, or 0 if there is no room or the file is unfit. */

/* These three take at most 16 MiB, and a quarter of the tables. Of a module they save the symbols
 * and, if those fit as well, the debug sections; none of its code or data. */
ring_ref save_file_range(long fd, uint64_t offset, uint64_t size);
ring_ref save_module_names(long fd);
ring_ref save_viewed_module_names(struct file_view *view);

/* For a file that may never vanish, so only its symbols. As it is loaded, within 1 MiB in all. */
ring_ref save_symbols_at_once(long fd);

struct saving_in_steps {
    ring_ref parts;
    uint32_t bytes_done;
    bool is_over;
};

/* Or later, within 16 MiB in all and 1 MiB for each call. The result is 0 before the last. */
ring_ref save_symbols_in_steps(struct file_view *view, struct saving_in_steps *saving);
