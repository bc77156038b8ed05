/* The ways out that tell the exit status. Later calls are still recorded. */
#include "preload/loader/next.h"
#include "preload/record.h"

HOOK void exit(int status)
{
    /* Exit handlers may yet crash, so the end itself is left to the shim's destructor. */
    if (process_role() == ROLE_OWNER)
        process->ring.header->exit_status = status & EXIT_STATUS_MASK;
    next.exit(status);
    __builtin_unreachable();
}

HOOK void quick_exit(int status)
{
    process_note_exit(status & EXIT_STATUS_MASK);
    next.quick_exit(status);
    __builtin_unreachable();
}

HOOK void _exit(int status)
{
    process_note_exit(status & EXIT_STATUS_MASK);
    next._exit(status);
    __builtin_unreachable();
}

HOOK void _Exit(int status)
{
    process_note_exit(status & EXIT_STATUS_MASK);
    next._exit(status);
    __builtin_unreachable();
}
