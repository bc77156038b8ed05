/* A signal handler may fork while its thread is inside the shim, and the child may return there.
 * But a child gets neither the ring nor the lanes. So it is given scratch memory at their
 * addresses, in which the interrupted call can finish unseen. The tables may thus turn to zeros
 * between any two loads, and a reference of 0 must not be followed: it leads into the header. */
#pragma once

#include <stdbool.h>

/* In a traced parent, before such a fork. */
void scratch_ring_prepare(void);

/* Does nothing except in such a child. If the interrupted call is inside a lane, the process is
 * then PROCESS_ON_SCRATCH_RING, and the handler's own calls are counted as lost. */
void scratch_ring_install_if_due(void);

/* False once the interrupted call has ended, or seems never to go on. */
bool scratch_ring_is_needed(void);

/* Lets the process start its own ring. */
void scratch_ring_remove(void);
