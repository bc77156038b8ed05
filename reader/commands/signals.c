#include "reader/commands/signals.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>

static volatile sig_atomic_t interrupted;

static void catch_unless_ignored(int number, void (*handler)(int), int flags)
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0 || action.sa_handler == SIG_IGN)
        return;
    action = (struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART | flags};
    sigaction(number, &action, NULL);
}

/* Unlike SIG_IGN, a handler is not passed on through exec. */
static void do_nothing(G_GNUC_UNUSED int number)
{
}

void signals_defer_broken_pipe(void)
{
    catch_unless_ignored(SIGPIPE, do_nothing, 0);
}

void signals_end_if_pipe_broke(int write_error)
{
    if (write_error != EPIPE)
        return;
    (void)signal(SIGPIPE, SIG_DFL);
    (void)raise(SIGPIPE);
}

static void note_interrupt(G_GNUC_UNUSED int number)
{
    interrupted = true;
}

void signals_catch_interrupt(void)
{
    catch_unless_ignored(SIGINT, note_interrupt, (int)SA_RESETHAND);
    catch_unless_ignored(SIGTERM, note_interrupt, (int)SA_RESETHAND);
}

bool signals_interrupted(void)
{
    return interrupted;
}
