#include "preload/system/turns.h"

#include <time.h>

#include "ringbuf/system/syscall.h"

enum { PAUSE_NS = 50000 };

void turn_await_end(const atomic_bool *is_taken)
{
    while (*is_taken)
        SYSCALL(clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
}

struct turn turn_take(atomic_bool *is_taken)
{
    struct turn turn = {is_taken, signals_hold()};
    while (atomic_exchange(is_taken, true))
        turn_await_end(is_taken);
    return turn;
}

void turn_end(const struct turn *turn)
{
    *turn->is_taken = false;
    signals_release(&turn->signals);
}
