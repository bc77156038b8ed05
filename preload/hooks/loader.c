/* What the loader and the sanitizers ask of a preloaded library. */
#include "preload/lifecycle/thread.h"
#include "preload/loader/lookup.h"
#include "preload/loader/next.h"
#include "preload/loader/older_glibc.h"
#include "preload/stacks/modules.h"

/* Unlike libpthread, libdl may be unloaded again, so its function cannot be kept. */
static int close_with_later_libdl(void *handle)
{
    const struct link_map *library = module_loaded_later("libdl.so.2");
    if (!library)
        return -1;
    struct symbol_table table = symbol_table_of(library);
    return ((__typeof__(dlclose) *)symbol_table_find(&table, "dlclose"))(handle);
}

/* The last chance to see a module that has been loaded since the thread's last call. */
HOOK int dlclose(void *handle)
{
    struct lane *lane = lane_enter();
    if (lane) {
        modules_notice_loaded();
        lane_leave(lane);
    }
    next_ensure_resolved();
    return next.dlclose ? next.dlclose(handle) : close_with_later_libdl(handle);
}

/* Otherwise AddressSanitizer ends a program in which another library is loaded before its own. */
HOOK const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
