/* A stretch of time in which running processes are recorded in a mode of the recorder's choice.
 * The window becomes their recorder, raises their modes, and puts those back. */
#pragma once

#include "reader/sources/ring/catalog.h"

struct image;
struct window;

struct window_options {
    enum trace_mode mode;
    uint64_t duration_ns; /* 0 for no limit */
};

/* For `root` and its descendants; `catalog` must outlast it. NULL, with the cause and nothing
 * changed, if one of them has a recorder or its ring cannot be written. One at a time. */
struct window *window_new(struct catalog *catalog, const struct ring_entry *root,
                          const struct window_options *options, GError **error);
void window_free(struct window *window);

/* False for a process that ended before the window. */
bool window_includes(const struct window *window, const struct ring_entry *entry);

/* For an image that was just opened as a recorder's, after its parent's. Raises its mode, and if it
 * is older than the window, starts it afresh. */
void window_admit(struct window *window, struct image *image);

/* For a ring whose process has ended. */
void window_dismiss(struct window *window, const struct ring_entry *entry);

bool window_is_over(const struct window *window);

/* Puts back each mode that nobody else has changed, also in children that have only just been
 * forked, and stops being the recorder. Further calls do nothing. */
void window_close(struct window *window);

/* The same for the processes admitted so far, from the handler of a fatal signal. */
void window_close_in_haste(void);
