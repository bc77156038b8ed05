/* mlockall for the program's memory alone. The kernel's would count the ring against
 * RLIMIT_MEMLOCK and fail, or else make all of it resident. */
#pragma once

/* As mlockall, errno included. */
int lock_programs_memory(int flags);
