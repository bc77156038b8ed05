/* The one program that tracereader runs. It inherits what it would have from our own parent, and
 * gets the signals that are sent to us. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Returns its pid, or -1. If it cannot be executed, the error is a G_SPAWN_ERROR: _NOENT if there
 * is no such program. With `output_to_stderr`, its stdout is our stderr. */
int child_start(char *const *argv, char *const *environment, bool output_to_stderr, GError **error);

/* Collects its wait status; false if it still runs. */
bool child_reap(bool wait, int *wait_status);

/* Call before it starts, to have those of its children come to us that it leaves behind. */
void child_adopt_orphans(void);

/* Once it is reaped: whether the kernel shows that it ran no other program. That needs the above.
 */
bool child_was_childless(void);

/* As a container's first process too, we inherit orphans, and others may wait for their pids to go.
 */
void child_reap_orphans(void);

/* Sends it a signal, or none for 0. False if it has ended, or was never started. */
bool child_signal(int number);

/* The last signal that asked for an end, or 0, and forgets it. */
int child_take_ending_signal(void);

/* The exit status that tells what the child's `wait_status` did. If a signal killed it, this
 * process dies of the same one instead of returning. */
int child_imitate_end(int wait_status);
