#include "preload/state/process.h"

#include "ringbuf/system/syscall.h"

union process_pages process_pages;
uint64_t process_generation;
bool process_is_wiped_by_fork;

bool process_state_is_parents(void)
{
    if (process_is_wiped_by_fork ||
        (process->state != PROCESS_TRACED && process->state != PROCESS_UNTRACED))
        return false;
    long pid = SYSCALL(getpid);
    return pid >= 0 && pid != process->pid;
}
