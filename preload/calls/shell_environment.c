#include "preload/calls/shell_environment.h"

#include <unistd.h>

#include "preload/sandbox/filters.h"
#include "preload/state/process.h"
#include "preload/system/turns.h"

enum { MOST_VARIABLES = 16000 };

/* It lasts, since another thread may be reading it, and the call may never return. */
static char *copy[1 + MOST_VARIABLES + 1];
static char **programs_own;

/* The first assignment to a name is the one that counts. */
static void put_copy_in_place(void)
{
    char **own = environ;
    size_t count = 0;
    while (own[count])
        count++;
    if (own[0] == filters_assignment() || count > MOST_VARIABLES)
        return;
    /* From the end, since a program that has kept a pointer to the copy may have put that back. */
    for (size_t i = count + 1; i > 0; i--)
        copy[i] = own[i - 1];
    copy[0] = filters_assignment();
    programs_own = own;
    __atomic_store_n(&environ, copy, __ATOMIC_RELEASE);
}

/* setenv() changes the copy in place, or to add a name, moves it to an array of its own. */
static void take_out_assignment(void)
{
    char **kept = environ == copy && programs_own ? programs_own : environ, **to = kept;
    programs_own = NULL;
    if (!kept)
        return;
    for (char **from = environ; *from && *to; from++) {
        if (*from == filters_assignment())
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
    struct turn turn = turn_take(&process->is_preparing_shell);
    process->environment_borrowers++;
    put_copy_in_place();
    turn_end(&turn);
    return true;
}

void shell_environment_take_back(bool was_lent)
{
    if (!was_lent)
        return;
    struct turn turn = turn_take(&process->is_preparing_shell);
    if (--process->environment_borrowers <= 0) {
        process->environment_borrowers = 0; /* below that, a signal handler has forked */
        take_out_assignment();
    }
    turn_end(&turn);
}
