#include "reader/sources/shrink_guard.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* The handler can take no lock, so guards are used again but never leave the list. */
struct shrink_guard {
    _Atomic uintptr_t start;
    _Atomic size_t size; /* 0 while unused */
    atomic_bool fired;
    struct shrink_guard *next, *next_unused;
};

static struct shrink_guard *_Atomic guards;
static struct sigaction programs_action;

static GMutex lock; /* for the rest */
static struct shrink_guard *unused;
static unsigned guards_in_use;
static bool installed;

static bool replace_missing_page(uintptr_t address)
{
    uintptr_t page_size = (uintptr_t)getpagesize();
    for (struct shrink_guard *guard = guards; guard; guard = guard->next) {
        size_t size = guard->size;
        if (address - guard->start >= size)
            continue;
        guard->fired = true;
        return mmap((void *)(address & ~(page_size - 1)), page_size, PROT_READ | PROT_WRITE,
                    MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
    }
    return false;
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    struct sigaction action = programs_action;
    bool was_sent = info->si_code <= 0;
    if (action.sa_handler == SIG_IGN && was_sent)
        return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    if (action.sa_flags & SA_RESETHAND)
        programs_action.sa_handler = SIG_DFL;
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, context);
    else
        action.sa_handler(number);
}

static void handle_bus_error(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    bool mended = info->si_code == BUS_ADRERR && replace_missing_page((uintptr_t)info->si_addr);
    errno = saved_errno;
    if (!mended)
        pass_on(number, info, context);
}

static void install(void)
{
    sigaction(SIGBUS, NULL, &programs_action);
    struct sigaction action = {
        .sa_sigaction = handle_bus_error,
        .sa_mask = programs_action.sa_mask,
        .sa_flags =
            SA_SIGINFO | (programs_action.sa_flags & (SA_ONSTACK | SA_NODEFER | SA_RESTART)),
    };
    installed = sigaction(SIGBUS, &action, NULL) == 0;
}

/* A handler that the program has set since stays. It may pass signals on to ours, which must then
 * never pass them back, so ours counts as still installed. */
static void uninstall(void)
{
    struct sigaction current;
    if (sigaction(SIGBUS, NULL, &current) == 0 && current.sa_sigaction == handle_bus_error)
        installed = sigaction(SIGBUS, &programs_action, NULL) != 0;
}

struct shrink_guard *shrink_guard_new(const void *start, size_t size)
{
    g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    struct shrink_guard *guard = unused;
    if (guard) {
        unused = guard->next_unused;
    } else {
        guard = g_new0(struct shrink_guard, 1);
        guard->next = guards;
        guards = guard;
    }
    guard->fired = false;
    guard->start = (uintptr_t)start;
    guard->size = size;
    guards_in_use++;
    if (!installed)
        install();
    return guard;
}

void shrink_guard_free(struct shrink_guard *guard)
{
    if (!guard)
        return;
    g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    guard->size = 0;
    guard->next_unused = unused;
    unused = guard;
    if (--guards_in_use == 0)
        uninstall();
}

bool shrink_guard_has_fired(const struct shrink_guard *guard)
{
    return guard->fired;
}
