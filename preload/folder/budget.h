/* LIBTRACE_BUDGET: keeps the trace folder from growing for ever. */
#pragma once

/* Now and then, removes the oldest rings of ended processes, those that ended well first, to bring
 * the folder within its budget. It takes about 2 ms at most, and leaves the rest to later starts.
 * For a starting process whose own ring is published; one thread at a time. Any number of processes
 * may do it at once. */
void budget_enforce(void);
