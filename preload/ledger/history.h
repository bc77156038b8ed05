/* A ledger's history: a fixed number of points and censuses, which lie further apart as the run
 * goes on. */
#pragma once

#include "preload/ledger/book.h"

void history_start_process(void);

/* Call now and then, before a call is counted. Adds a point if one is due, or a spike is ending. */
void history_advance(struct book *book, uint64_t now_ns, uint64_t bytes_to_free);

/* Keep other threads' points out of a realloc. */
void history_begin_resize(const struct account *account);
void history_end_resize(const struct account *account);
