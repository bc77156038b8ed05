/* The modules that the ring knows, and the frames within them. dlopen cannot be wrapped, so loads
 * and unloads are noticed from the loader's own calls to calloc and free. Lock-free.
 *
 * Any other thread may unload a module, also from within libc, as iconv does. So a module is read
 * only while it is on this thread's stack, or this thread has its handle or the loader's lock. */
#pragma once

#include <stddef.h>

#include "preload/stacks/runtime_modules.h"
#include "ringbuf/format/layout.h"

void modules_start_process(void);

/* For a time in which the loader's frees will go unseen. */
void modules_forget_loads(void);

/* It records into the lane that the thread has entered. */
void modules_announce_initial(void);

/* These keep the names of modules whose files have been deleted or replaced: at the process's end,
 * before a dlclose, and once a second, since a signal may end the process without a word. */
void modules_save_vanished(void);
void modules_save_before_close(const void *handle);
void modules_save_vanished_if_due(void);

/* Those that stacks have passed through. Another thread may be unloading one. */
void modules_visit_runtimes(void (*visit)(struct runtime_data runtime));

/* The loader has got this block from calloc, or is about to free it. With `may_record`, the thread
 * has entered its lane. */
void modules_loader_allocated(void *block, size_t count, size_t unit, bool may_record);
void modules_loader_frees(void *block);

/* If the loader's block is a known module, forgets that and returns its entry, for the caller to
 * record the unload. A module may have several entries, so call this until it returns 0. */
ring_ref modules_forget(const void *block);
