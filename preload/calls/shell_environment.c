#include "preload/calls/shell_environment.h"

#include <time.h>
#include <unistd.h>

#include "preload/sandbox/filters.h"
#include "preload/state/process.h"
#include "preload/system/signals.h"
#include "ringbuf/system/syscall.h"

enum { MOST_VARIABLES = 16000, PAUSE_NS = 50000 };

/* It lasts, since another thread may be reading it, and the call may never return. */
static char *copy[1 + MOST_VARIABLES + 1];
static char **programs_own;
static unsigned borrowers;

static struct held_signals begin_exchange(void)
{
    struct held_signals signals = signals_hold();
    while (atomic_exchange(&process->is_exchanging_environment, true))
        SYSCALL(clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    return signals;
}

static void end_exchange(const struct held_signals *signals)
{
    process->is_exchanging_environment = false;
    signals_release(signals);
}

/* The first assignment to a name is the one that counts. */
static void put_copy_in_place(void)
{
    size_t count = 0;
    for (; environ[count]; count++) {
        if (count == MOST_VARIABLES)
            return;
        copy[1 + count] = environ[count];
    }
    copy[0] = filters_assignment();
    copy[1 + count] = NULL;
    programs_own = environ;
    __atomic_store_n(&environ, copy, __ATOMIC_RELEASE);
}

/* setenv() changes the copy in place, or to add a name, moves it to an array of its own. */
static void take_out_assignment(void)
{
    char **kept = environ == copy ? programs_own : environ, **to = kept;
    if (!kept)
        return;
    for (char **from = environ; *from && *to; from++) {
        if (*from == copy[0])
            continue;
        /* The program's own array may be read-only. */
        if (*to != *from)
            *to = *from;
        to++;
    }
    if (*to)
        *to = NULL;
    __atomic_store_n(&environ, kept, __ATOMIC_RELEASE);
}

bool shell_environment_lend(void)
{
    if (!filters_are_passed_in(environ))
        return false;
    struct held_signals signals = begin_exchange();
    if (borrowers++ == 0)
        put_copy_in_place();
    end_exchange(&signals);
    return true;
}

void shell_environment_take_back(bool was_lent)
{
    if (!was_lent)
        return;
    struct held_signals signals = begin_exchange();
    if (--borrowers == 0)
        take_out_assignment();
    end_exchange(&signals);
}
