#include "reader/commands/signals.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>

static volatile sig_atomic_t interrupted;

/* What nohup or a shell's background job ignores must stay ignored. */
static void catch_unless_ignored(int number, void (*handler)(int))
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0 || action.sa_handler == SIG_IGN)
        return;
    action = (struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART};
    sigaction(number, &action, NULL);
}

/* Unlike SIG_IGN, a handler is not passed on through exec. */
static void do_nothing(G_GNUC_UNUSED int number)
{
}

void signals_defer_broken_pipe(void)
{
    catch_unless_ignored(SIGPIPE, do_nothing);
}

void signals_end_if_pipe_broke(int write_error)
{
    if (write_error != EPIPE)
        return;
    (void)signal(SIGPIPE, SIG_DFL);
    (void)raise(SIGPIPE);
}

static void (*last_words)(void);

/* Ends by the signal itself, so that the parent sees the true cause. */
static void die(int number)
{
    if (last_words)
        last_words();
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static void note_interrupt(int number)
{
    /* A terminal that closes sends SIGHUP more than once. */
    if (interrupted && number != SIGHUP)
        die(number);
    interrupted = true;
}

void signals_before_dying(void (*clean_up)(void))
{
    static const int fatal[] = {SIGQUIT, SIGABRT, SIGSEGV, SIGTRAP, SIGUSR1,
                                SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ};
    last_words = clean_up;
    catch_unless_ignored(SIGHUP, note_interrupt);
    for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++)
        catch_unless_ignored(fatal[i], die);
}

void signals_catch_interrupt(void)
{
    catch_unless_ignored(SIGINT, note_interrupt);
    catch_unless_ignored(SIGTERM, note_interrupt);
}

bool signals_interrupted(void)
{
    return interrupted;
}
