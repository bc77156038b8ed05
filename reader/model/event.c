#include "reader/model/event.h"

#include <stddef.h>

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
        [EVENT_RECALL] = "recall",
        [EVENT_INSTANT] = "instant",
        [EVENT_COUNTER] = "counter",
        [EVENT_BEGIN] = "begin",
        [EVENT_END] = "end",
        [EVENT_CUSTOM] = "custom",
        [EVENT_HEAP_ALLOC] = "heap_alloc",
        [EVENT_HEAP_FREE] = "heap_free",
        [EVENT_HEAP_RESET] = "heap_reset",
        [EVENT_TASK_CREATE] = "task_create",
        [EVENT_TASK_FORK] = "task_fork",
        [EVENT_TASK_SWITCH] = "task_switch",
        [EVENT_TASK_WAIT] = "task_wait",
        [EVENT_TASK_READ] = "task_read",
        [EVENT_TASK_SIGNAL] = "task_signal",
        [EVENT_TASK_RESOLVE] = "task_resolve",
        [EVENT_TASK_FAIL] = "task_fail",
        [EVENT_TASK_SHOULD_RESOLVE] = "task_should_resolve",
        [EVENT_SLEEP] = "sleep",
        [EVENT_WAKE] = "wake",
        [EVENT_LABEL] = "label",
        [EVENT_SPAN_CONTEXT] = "span_context",
    };
    return kind < EVENT_KIND_COUNT ? names[kind] : "unknown";
}

const char *task_event_role(const struct event *event)
{
    static const char *const roles[EVENT_KIND_COUNT] = {
        [EVENT_TASK_CREATE] = "parent", [EVENT_TASK_FORK] = "parent", [EVENT_TASK_SWITCH] = "from",
        [EVENT_TASK_WAIT] = "by",       [EVENT_TASK_READ] = "by",     [EVENT_TASK_SIGNAL] = "by",
    };
    return event->kind < EVENT_KIND_COUNT ? roles[event->kind] : NULL;
}

const char *event_text_role(const struct event *event)
{
    static const char *const roles[EVENT_KIND_COUNT] = {
        [EVENT_TASK_CREATE] = "label",
        [EVENT_TASK_FAIL] = "message",
        [EVENT_SLEEP] = "reason",
        [EVENT_LABEL] = "text",
    };
    return event->kind < EVENT_KIND_COUNT ? roles[event->kind] : NULL;
}
