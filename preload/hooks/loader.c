/* What the loader and the sanitizers ask of a preloaded library. */
#include "preload/lifecycle/thread.h"
#include "preload/loader/next.h"
#include "preload/loader/older_glibc.h"
#include "preload/stacks/file_view.h"
#include "preload/stacks/modules.h"

/* The last chance to save the names of a module whose file has gone. */
HOOK int dlclose(void *handle)
{
    struct lane *lane = lane_enter();
    if (lane) {
        modules_save_before_close(handle);
        lane_leave(lane);
    }
    next_ensure_resolved();
    __typeof__(dlclose) *real = next.dlclose;
    if (!real)
        real = function_loaded_later("libdl.so.2", "dlclose");
    file_views_begin_close();
    int result = real ? real(handle) : -1;
    file_views_end_close();
    return result;
}

/* Otherwise AddressSanitizer ends a program in which another library is loaded before its own. */
HOOK const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
