/* The ways out that tell the exit status. Later calls are still recorded. */
#include "preload/hooks/versions.h"
#include "preload/lifecycle/end.h"
#include "preload/lifecycle/thread.h"
#include "preload/loader/next.h"
#include "ringbuf/format/checksum.h"

/* Exit handlers may yet crash, so the end itself is left to the shim's destructor. */
static void note_status(int status)
{
    if (process_role() == ROLE_OWNER)
        RING_SET_OUTCOME(process->ring.header, exit_status, status & EXIT_STATUS_MASK);
}

static void end_at_once(int status)
{
    process_note_exit(status & EXIT_STATUS_MASK);
    process_await_inspection();
}

#if defined(__x86_64__) || defined(__aarch64__)
static exit_handler *run_destructors;

static void note_status_and_run_destructors(void *argument, int status)
{
    note_status(status);
    run_destructors(argument, status);
    process_await_inspection();
}

/* A return from main reaches no hook, but the C library gives the status to the loader's exit
 * handler. Standing in for that one takes no slot of the program's, and adds no frame below main.
 */
HOOK int __libc_start_main(void *main, int argc, char **argv, void *init, void *fini,
                           exit_handler *loader_fini, void *stack_end)
{
    next_ensure_resolved();
    run_destructors = loader_fini;
    return next.__libc_start_main(main, argc, argv, init, fini,
                                  loader_fini ? note_status_and_run_destructors : NULL, stack_end);
}
#endif

HOOK void exit(int status)
{
    note_status(status);
    next.exit(status);
    __builtin_unreachable();
}

HOOK void quick_exit(int status)
{
    end_at_once(status);
    next.quick_exit(status);
    __builtin_unreachable();
}

/* This one also runs the destructors of thread-local objects. */
HOOK void old_quick_exit(int status)
{
    end_at_once(status);
    next.old_quick_exit(status);
    __builtin_unreachable();
}

VERSIONS_OF_QUICK_EXIT

HOOK void _exit(int status)
{
    end_at_once(status);
    next._exit(status);
    __builtin_unreachable();
}

HOOK void _Exit(int status)
{
    end_at_once(status);
    next._exit(status);
    __builtin_unreachable();
}
