#include "preload/stacks/unloading.h"

#include <stdatomic.h>

#include "ringbuf/system/clock.h"
#include "ringbuf/system/syscall.h"

enum { NAP_NS = 20000, LONGEST_WAIT_NS = 1000000000 };

static _Atomic unsigned readers, unloaders;

void unloading_start_process(void)
{
    readers = unloaders = 0;
}

/* It may have been set to zero meanwhile. */
static void count_down(_Atomic unsigned *count)
{
    unsigned seen = *count;
    while (seen && !atomic_compare_exchange_weak(count, &seen, seen - 1))
        continue;
}

bool unloading_hold_off(void)
{
    readers++;
    if (!unloaders)
        return true;
    count_down(&readers);
    return false;
}

void unloading_allow(void)
{
    count_down(&readers);
}

void unloading_begin(void)
{
    unloaders++;
    if (!readers)
        return;
    /* A reader that a signal handler has jumped out of never finishes. */
    for (uint64_t start_ns = ring_clock_ns(CLOCK_MONOTONIC); readers;) {
        SYSCALL(clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = NAP_NS}, 0);
        if (ring_clock_ns(CLOCK_MONOTONIC) - start_ns > LONGEST_WAIT_NS)
            readers = 0;
    }
}

void unloading_end(void)
{
    count_down(&unloaders);
}
