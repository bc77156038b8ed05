/* Undoing an attachment, or as much of one as there is. */
#pragma once

#include "reader/attach/errand.h"
#include "ringbuf/format/attachment.h"

/* Where the ring's header is in the process, or 0. */
uint64_t attached_header(const struct target *target, const struct attachment *attachment);

/* Ends the ring and restores the code. Reads `attachment` anew. */
bool attachment_undo(struct target *target, struct attachment *attachment, GError **error);

/* After that, for an errand that is to release the library's memory: says not_yet() while a thread
 * may still use that, and then makes each thread forget it. */
bool attachment_prepare_release(struct errand *errand, const struct attachment *attachment,
                                GError **error);

/* Such an errand. If it fails, the memory stays until the next attachment. */
void attachment_try_release(struct target *target, const struct attachment *attachment);
