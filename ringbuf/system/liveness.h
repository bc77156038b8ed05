/* Whether a ring still has its writer. The shim's budget and every reader decide that here.
 *
 * A writer locks its file and keeps no descriptor, so the lock lasts as long as the mapping. But
 * overlayfs maps the file beneath, and there the lock ends with the descriptor. The header then
 * says so, and the writer is looked up in /proc instead. No other lock or lease outlasts the
 * descriptor there. For a reader whose /proc cannot show the writer, the kernel marks the header as
 * the main thread dies. It does not always, so a writer without the mark may be dead, or idle. */
#pragma once

#include "ringbuf/format/layout.h"
#include "ringbuf/system/procfs.h"

/* `fd` is the caller's own. Only for a file's creator, or once the file is published: before that,
 * this could keep the writer from taking the lock. */
bool ring_is_locked(int fd);

enum ring_liveness { RING_HAS_ENDED, RING_IS_LIVE, RING_IS_UNDECIDED };

/* `header` is that of the file, as it is now. `procfs` is only room to work in. `*writer_pid`
 * starts at 0, and keeps for the next call where the writer was found in /proc. */
enum ring_liveness ring_liveness(int fd, const struct ring_header *header, struct procfs *procfs,
                                 int32_t *writer_pid);
