#include "preload/system/signals.h"

#include <signal.h>

#include "ringbuf/system/syscall.h"

struct held_signals signals_hold(void)
{
    struct held_signals signals = {0};
    uint64_t blocked = ~(signal_bit(SIGSYS) | signal_bit(SIGSEGV) | signal_bit(SIGBUS) |
                         signal_bit(SIGTRAP) | signal_bit(SIGILL) | signal_bit(SIGFPE));
    const long release[SYSCALL_ARGUMENTS] = {SIG_SETMASK, (long)&blocked, 0, sizeof blocked};
    signals.held =
        syscall_is_allowed(SYS_rt_sigprocmask, release) &&
        SYSCALL(rt_sigprocmask, SIG_BLOCK, &blocked, &signals.program_mask, sizeof blocked) == 0;
    return signals;
}

void signals_release(const struct held_signals *signals)
{
    if (signals->held)
        SYSCALL(rt_sigprocmask, SIG_SETMASK, &signals->program_mask, NULL,
                sizeof signals->program_mask);
}
