#include "preload/lifecycle/death_mark.h"

#include <linux/futex.h>

#include "preload/state/patching.h"
#include "preload/state/process.h"
#include "preload/state/thread.h"
#include "ringbuf/system/syscall.h"

/* The word poses as a robust mutex that the thread is about to lock. Unlike an entry in the list of
 * those that it holds, glibc never follows that pointer: it only overwrites it, when the thread
 * uses such a mutex. There is then no mark. */
void death_mark_request(void)
{
    struct ring_header *header = process->ring.header;
    struct robust_list_head *head = NULL;
    size_t size = 0;
    /* A detach would leave the pointer to dangle, and a filter may kill the thread alone. */
    if (!header->lock_is_lost || attachment.is_injected || syscall_guard ||
        SYSCALL(get_robust_list, 0, &head, &size) != 0 || !head)
        return;
    header->death_mark = (uint32_t)process->pid;
    head->list_op_pending =
        (struct robust_list *)((uintptr_t)&header->death_mark - (uintptr_t)head->futex_offset);
}

static bool is_requested(void)
{
    return process->state == PROCESS_TRACED && !process_state_is_parents() &&
           process->ring.header->death_mark;
}

/* The kernel marks only a word that has the thread's id. */
void death_mark_withdraw(void)
{
    if (is_requested())
        process->ring.header->death_mark = 0;
}

void death_mark_note_thread_end(void)
{
    if (is_requested() && own_tid() == process->pid)
        death_mark_withdraw();
}
