#include "reader/model/event.h"

const struct event_traits event_traits[UINT8_MAX + 1] = {
    [EVENT_ALLOC] = {HEAP_CALL | ALLOCATES, .name = "alloc"},
    [EVENT_FREE] = {HEAP_CALL, .name = "free"},
    [EVENT_REALLOC] = {HEAP_CALL | ALLOCATES, .name = "realloc"},
    [EVENT_MAP] = {OF_MAPPING, .name = "map"},
    [EVENT_UNMAP] = {OF_MAPPING, .name = "unmap"},
    [EVENT_RSS] = {0, .name = "rss"},
    [EVENT_THREAD_START] = {OF_LIFECYCLE | MARKS_THREAD, .name = "thread_start"},
    [EVENT_THREAD_NAME] = {OF_LIFECYCLE | NAMES_STRING, .name = "thread_name"},
    [EVENT_THREAD_EXIT] = {OF_LIFECYCLE | MARKS_THREAD, .name = "thread_exit"},
    [EVENT_PROCESS_START] = {OF_LIFECYCLE | MARKS_THREAD, .name = "process_start"},
    [EVENT_FORK] = {OF_LIFECYCLE | MARKS_THREAD, .name = "fork"},
    [EVENT_EXEC] = {OF_LIFECYCLE | MARKS_THREAD | ENDS_PROCESS | MAY_END_SPANS, .name = "exec"},
    [EVENT_PROCESS_EXIT] = {OF_LIFECYCLE | MARKS_THREAD | ENDS_PROCESS | MAY_END_SPANS,
                            .name = "process_exit"},
    [EVENT_MODULE_LOAD] = {OF_LIFECYCLE, .name = "module_load"},
    [EVENT_MODULE_UNLOAD] = {OF_LIFECYCLE, .name = "module_unload"},
    [EVENT_MODE] = {OF_LIFECYCLE | MARKS_THREAD | MAY_END_SPANS, .name = "mode"},
    [EVENT_LOST] = {MARKS_THREAD | MAY_END_SPANS, .name = "lost"},
    [EVENT_INSTANT] = {USER_EVENT | HAS_NAME, .name = "instant"},
    [EVENT_COUNTER] = {USER_EVENT | HAS_NAME, .name = "counter"},
    [EVENT_BEGIN] = {USER_EVENT | HAS_NAME | OF_SPAN | MAY_END_SPANS, .name = "begin"},
    [EVENT_END] = {USER_EVENT | HAS_NAME | OF_SPAN | MAY_END_SPANS, .name = "end"},
    [EVENT_CUSTOM] = {USER_EVENT | HAS_NAME, .name = "custom"},
    [EVENT_HEAP_ALLOC] = {USER_EVENT | HAS_NAME | OF_NAMED_HEAP, .name = "heap_alloc"},
    [EVENT_HEAP_FREE] = {USER_EVENT | HAS_NAME | OF_NAMED_HEAP, .name = "heap_free"},
    [EVENT_HEAP_RESET] = {USER_EVENT | HAS_NAME | OF_NAMED_HEAP, .name = "heap_reset"},
    [EVENT_TASK_CREATE] = {USER_EVENT | HAS_NAME | OF_TASK, .name = "task_create",
                           .task_role = "parent", .text_role = "label"},
    [EVENT_TASK_FORK] = {USER_EVENT | OF_TASK, .name = "task_fork", .task_role = "parent"},
    [EVENT_TASK_SWITCH] = {USER_EVENT | OF_TASK | MAY_END_SPANS, .name = "task_switch",
                           .task_role = "from"},
    [EVENT_TASK_WAIT] = {USER_EVENT | OF_TASK, .name = "task_wait", .task_role = "by"},
    [EVENT_TASK_READ] = {USER_EVENT | OF_TASK, .name = "task_read", .task_role = "by"},
    [EVENT_TASK_SIGNAL] = {USER_EVENT | OF_TASK, .name = "task_signal", .task_role = "by"},
    [EVENT_TASK_RESOLVE] = {USER_EVENT | OF_TASK, .name = "task_resolve"},
    [EVENT_TASK_FAIL] = {USER_EVENT | OF_TASK, .name = "task_fail", .text_role = "message"},
    [EVENT_TASK_SHOULD_RESOLVE] = {USER_EVENT | OF_TASK, .name = "task_should_resolve"},
    [EVENT_SLEEP] = {USER_EVENT, .name = "sleep", .text_role = "reason"},
    [EVENT_WAKE] = {USER_EVENT, .name = "wake"},
    [EVENT_LABEL] = {USER_EVENT, .name = "label", .text_role = "text"},
    [EVENT_SPAN_CONTEXT] = {USER_EVENT | OF_SPAN, .name = "span_context"},
    [EVENT_LIVE_SAMPLE] = {0, .name = "live_sample"},
    [EVENT_LEDGER] = {OF_LEDGER, .name = "ledger"},
    [EVENT_LEDGER_LEVEL] = {OF_LEDGER, .name = "ledger_level"},
    [EVENT_LEDGER_CALLS] = {OF_LEDGER, .name = "ledger_calls"},
    [EVENT_SCAN] = {FINDING | OF_SCAN | NAMES_STRING, .name = "scan"},
    [EVENT_UNREACHABLE] = {FINDING | OF_SCAN, .name = "unreachable"},
    [EVENT_UNJOINED_THREADS] = {FINDING | OF_SCAN, .name = "unjoined_threads"},
    [EVENT_HOLDER] = {FINDING | OF_SCAN | NAMES_STRING, .name = "holder"},
    [EVENT_HELD] = {FINDING | OF_SCAN, .name = "held"},
    [EVENT_RSS_SPLIT] = {FINDING | OF_RSS_SPLIT, .name = "rss_split"},
    [EVENT_RSS_PART] = {FINDING | OF_RSS_SPLIT, .name = "rss_part"},
    [EVENT_RSS_SITE] = {FINDING | OF_RSS_SPLIT, .name = "rss_site"},
    [EVENT_RSS_PAGES] = {FINDING | OF_RSS_SPLIT, .name = "rss_pages"},
    [EVENT_COUNTER_SUM] = {FINDING | USER_EVENT | HAS_NAME, .name = "counter_sum"},
    [EVENT_RUNTIME_HOLDS] = {FINDING, .name = "runtime_holds"},
    [EVENT_LEDGER_CENSUS] = {OF_LEDGER, .name = "ledger_census"},
};

void event_keep_half(struct event *event, enum event_kind half)
{
    event->kind = half;
    if (half == EVENT_FREE) {
        event->block.address = event->block.old_address;
        event->block.size = 0;
    }
    event->block.old_address = 0;
}

const char *event_kind_name(enum event_kind kind)
{
    return kind < EVENT_KIND_COUNT ? event_traits[kind].name : "unknown";
}

const char *task_event_role(const struct event *event)
{
    return event_traits[event->kind].task_role;
}

const char *event_text_role(const struct event *event)
{
    return event_traits[event->kind].text_role;
}
