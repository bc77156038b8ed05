#include "reader/sources/ring/runtime_notes.h"

#include "ringbuf/format/runtimes.h"

static void note_unknown_python(struct trace *trace, uint32_t version)
{
    g_autofree char *which = version ? g_strdup_printf("%u.%u", version >> 24, version >> 16 & 0xff)
                                     : g_strdup("before 3.10");
    trace_note(trace,
               "stacks have only the native frames of this Python %s: its functions are shown for "
               "CPython 3.10 to 3.14, built with the GIL",
               which);
}

void note_runtimes(struct trace *trace, const struct ring_header *header, uint32_t *noted)
{
    uint32_t news = header->runtimes & ~*noted;
    *noted |= news;
    if (news & RING_UNKNOWN_PYTHON)
        note_unknown_python(trace, header->python_version);
    if (news & RING_JAVASCRIPT_LACKS_MAP)
        trace_note(trace, "JavaScript functions have no names: run node with --perf-basic-prof "
                          "--interpreted-frames-native-stack");
    else if (news & RING_JAVASCRIPT_HIDES_INTERPRETED)
        trace_note(trace, "JavaScript functions have no names until they are compiled: run node "
                          "with --interpreted-frames-native-stack");
    if (news & RING_JAVA_LACKS_FRAME_POINTERS)
        trace_note(trace, "stacks end at their first Java frame: run java with "
                          "-XX:+PreserveFramePointer");
}
