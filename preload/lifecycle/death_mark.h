/* Has the kernel mark the ring when the process ends, where the file's lock cannot tell that.
 * ringbuf/system/liveness.h reads the mark. */
#pragma once

/* In the main thread, and only while its end would be noticed. */
void death_mark_request(void);

/* The calling thread ends, and others may run on. */
void death_mark_note_thread_end(void);

void death_mark_withdraw(void);
