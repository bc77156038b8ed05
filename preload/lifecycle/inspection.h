/* The shim's part in being inspected from outside: it describes itself, and waits at the exit. */
#pragma once

/* Once the ring has a header. */
void inspection_start_process(void);

/* If a recorder wants to inspect the process, waits until it has, or has been silent for a second.
 * The ring's owner calls it last, from an exit handler or the hook of a function that exits at
 * once. */
void inspection_await_at_exit(void);
