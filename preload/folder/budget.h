/* LIBTRACE_BUDGET: keeps the trace folder from growing for ever. */
#pragma once

/* Now and then, removes the oldest rings of ended processes until the folder is within its budget.
 * For a starting process whose own ring is published; one thread at a time. Any number of processes
 * may do it at once. */
void budget_enforce(void);
