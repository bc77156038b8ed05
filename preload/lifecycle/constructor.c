/* Hooks do not depend on the constructor having run. It does what cannot be done inside malloc. */
#include <errno.h>

#include "preload/lifecycle/fork.h"
#include "preload/lifecycle/start.h"
#include "preload/loader/lookup.h"
#include "preload/loader/next.h"
#include "preload/sampling/fast_path.h"
#include "preload/state/inheritance.h"
#include "preload/state/patching.h"
#include "preload/state/settings.h"
#include "preload/state/thread.h"
#include "preload/system/warning.h"

static void start_in_forked_child(void)
{
    process_after_fork(true);
}

/* Returns NULL, or why it cannot be used. */
static const char *load_libunwind(void)
{
    if (!next.dlopen)
        return "the program does not load libdl.so.2";
    /* RTLD_LOCAL, because its _Unwind_* functions must not displace those of libgcc. */
    const struct link_map *library = next.dlopen(LIBUNWIND_NAME, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        next.dlerror(); /* the program must not find our error */
        return LIBUNWIND_NAME " is not installed";
    }
    struct symbol_table table = symbol_table_of(library);
    void *backtrace = symbol_table_find(&table, "unw_backtrace");
    if (!backtrace)
        return LIBUNWIND_NAME " has no unw_backtrace";
    code_ranges.unwinder = module_image_of(library).range;
    walker_use_libunwind(backtrace);
    return NULL;
}

static void switch_to_libunwind(void)
{
    /* What loading it allocates is the tracer's doing, and no part of the program's heap. */
    this_thread.muted = true;
    fast_path_suspend();
    const char *problem = load_libunwind();
    this_thread.muted = false;
    if (problem)
        warn("cannot use libunwind: ", problem);
}

__attribute__((constructor)) static void start_before_main(void)
{
    int program_errno = errno;
    if (attachment.is_injected || process_ensure_started()) {
        /* A child may drop its privileges before its first call. */
        pthread_atfork(inheritance_prepare, NULL, start_in_forked_child);
        if (settings.use_libunwind && !next.obstacle)
            switch_to_libunwind();
    }
    errno = program_errno;
}
