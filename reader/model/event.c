#include "reader/model/event.h"

const char *event_kind_name(enum event_kind kind)
{
    static const char *const names[EVENT_KIND_COUNT] = {
        [EVENT_ALLOC] = "alloc",
        [EVENT_FREE] = "free",
        [EVENT_REALLOC] = "realloc",
        [EVENT_MAP] = "map",
        [EVENT_UNMAP] = "unmap",
        [EVENT_RSS] = "rss",
        [EVENT_THREAD_START] = "thread_start",
        [EVENT_THREAD_NAME] = "thread_name",
        [EVENT_THREAD_EXIT] = "thread_exit",
        [EVENT_PROCESS_START] = "process_start",
        [EVENT_FORK] = "fork",
        [EVENT_EXEC] = "exec",
        [EVENT_PROCESS_EXIT] = "process_exit",
        [EVENT_MODULE_LOAD] = "module_load",
        [EVENT_MODULE_UNLOAD] = "module_unload",
        [EVENT_MODE] = "mode",
        [EVENT_LOST] = "lost",
    };
    return kind < EVENT_KIND_COUNT ? names[kind] : "unknown";
}
