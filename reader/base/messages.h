/* What goes to stderr: notes, errors and the progress bar. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Prints one line after "tracereader: ". The text is made safe for a terminal. */
G_GNUC_PRINTF(1, 2) void print_note(const char *format, ...);

/* While the terminal is in other use, notes wait in the result, as safe text. Releasing them prints
 * them, and ends the life of that array. */
const GPtrArray *notes_hold(void);
void notes_release(void);

/* Call as often as is convenient: a bar appears only on a terminal, once the work has taken a
 * noticeable time. `bytes_in_all` is 0 if unknown. */
void progress_show(uint64_t bytes_done, uint64_t bytes_in_all);

/* The same for other work than reading, such as "Querying", in any unit. */
void progress_show_work(const char *activity, uint64_t done, uint64_t all);

/* Removes the bar. The next progress_show() begins a new piece of work. */
void progress_end(void);
