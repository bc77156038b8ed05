/* Hands the latest version of something from the reader's thread to the server's. The reader never
 * waits for a taker, and a slow taker skips versions. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct mailbox *mailbox_new(void);
void mailbox_free(struct mailbox *mailbox);

/* Takes over `contents`. */
void mailbox_put(struct mailbox *mailbox, GBytes *contents);

/* Ends all waits, now and later. */
void mailbox_close(struct mailbox *mailbox);

/* Whether somebody is waiting for a version that has not been put yet. */
bool mailbox_is_awaited(struct mailbox *mailbox);

/* Counts from 1; 0 while it is empty. */
uint64_t mailbox_version(struct mailbox *mailbox);

/* Waits for something later than `*version`, which it updates, and returns a reference to that.
 * NULL after `timeout_us`, or if it is closed. */
GBytes *mailbox_take(struct mailbox *mailbox, uint64_t *version, int64_t timeout_us);
