#include "preload/state/thread.h"

#include "preload/loader/next.h"
#include "ringbuf/system/syscall.h"

__thread struct thread_state this_thread;

int32_t tid_of(pthread_t thread)
{
    /* The id of a thread's clock is made from its tid. */
    clockid_t clock;
    if (!next.pthread_getcpuclockid || next.pthread_getcpuclockid(thread, &clock) != 0)
        return 0;
    return ~(clock >> 3);
}

int32_t own_tid(void)
{
    /* After a bare clone the C library still has the parent's, so the kernel is asked first. */
    long tid = SYSCALL(gettid);
    return tid > 0 ? (int32_t)tid : tid_of(pthread_self());
}
