/* Hooks do not depend on the constructor having run. It does what cannot be done inside malloc. */
#include <errno.h>

#include "preload/lifecycle/fork.h"
#include "preload/lifecycle/start.h"
#include "preload/loader/next.h"
#include "preload/sampling/fast_path.h"
#include "preload/state/inheritance.h"
#include "preload/state/settings.h"
#include "preload/state/thread.h"
#include "preload/system/warning.h"

static void start_in_forked_child(void)
{
    process_after_fork(true);
}

static void switch_to_libunwind(void)
{
    /* What loading it allocates is the tracer's doing, and no part of the program's heap. */
    this_thread.muted = true;
    fast_path_suspend();
    const char *problem = walker_use_libunwind();
    if (!problem)
        code_ranges.unwinder =
            module_image_of(dlopen(LIBUNWIND_NAME, RTLD_NOW | RTLD_NOLOAD)).range;
    this_thread.muted = false;
    if (problem)
        warn("cannot use libunwind: ", problem);
}

__attribute__((constructor)) static void start_before_main(void)
{
    int program_errno = errno;
    if (process_ensure_started()) {
        /* A child may drop its privileges before its first call. */
        pthread_atfork(inheritance_prepare, NULL, start_in_forked_child);
        if (settings.use_libunwind && !next.obstacle)
            switch_to_libunwind();
    }
    errno = program_errno;
}
