#include "reader/base/threads.h"

#include <signal.h>

GThread *thread_without_signals(const char *name, GThreadFunc work, void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    GThread *thread = g_thread_new(name, work, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread;
}
