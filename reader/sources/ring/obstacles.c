#include "reader/sources/ring/obstacles.h"

#include "reader/base/text.h"
#include "reader/sources/untraceable.h"

#define WHAT_WORKS \
    "'tracereader record -- PROGRAM' and 'tracereader attach' trace one in the executable"

static const char *const obstacles[] = {
    [RING_OWN_ALLOCATOR] =
        ("its malloc comes before libtrace.so: it is linked into the executable, "
         "or earlier in LD_PRELOAD. " WHAT_WORKS),
    [RING_SANITIZER] = "it is built with a sanitizer, which has its own allocator",
    [RING_NOT_PATCHED] = "the allocator in its executable could not be patched",
    [RING_HALF_ATTACHED] = "'tracereader attach' did not finish; run it again",
};

static char *describe_missed_calls(uint32_t call)
{
    if (call != CALL_JEMALLOC && call != CALL_MIMALLOC && call != CALL_TCMALLOC)
        return NULL;
    return g_strdup_printf("its calls to %s's own functions go past the hooks; add libtrace-%s.so "
                           "to LD_PRELOAD, after libtrace.so",
                           trace_call_name(call), trace_call_name(call));
}

static char *describe_bypass(const struct ring_header *header)
{
    enum ring_bypass bypass = header->bypass;
    if (bypass == RING_NO_BYPASS)
        return NULL;
    if (bypass == RING_BYPASS_DESTROYED_HEAP)
        return g_strdup("mi_heap_destroy has freed blocks unseen; link mi_heap_visit_blocks too");
    if (bypass == RING_BYPASS_UNKNOWN_FUNCTION)
        return g_strdup("its blocks also come or go by functions of its allocator that are "
                        "stripped or unknown; give its symbols, or name them with --pool");
    g_autofree char *raw = g_strndup(header->bypassing_module, sizeof header->bypassing_module);
    g_autofree char *module = text_safe(raw);
    if (bypass == RING_BYPASS_DIRECT_CALLS)
        return g_strdup_printf("it calls %s directly, which goes past the hooks", module);
    return g_strdup_printf("some calls of %s, which it loaded with %s, go past the hooks", module,
                           bypass == RING_BYPASS_DEEPBIND ? "RTLD_DEEPBIND" : "dlmopen");
}

const char *obstacle_in(struct trace *trace, const struct ring_header *header,
                        const char *executable)
{
    uint32_t obstacle = header->obstacle;
    if (obstacle < G_N_ELEMENTS(obstacles) && obstacles[obstacle])
        return obstacles[obstacle];
    if (header->version > 1 && !header->was_searched && has_linked_allocator(executable))
        return "it has an allocator that no preload reaches. " WHAT_WORKS;
    g_autofree char *reason = describe_missed_calls(header->missed_calls);
    if (!reason)
        reason = describe_bypass(header);
    return reason ? trace_keep_string(trace, reason) : NULL;
}
