#include "reader/sources/ring/library_heaps.h"

#include "reader/base/containers.h"
#include "reader/sources/untraceable.h"

/* One entry stands for all of a server's workers. */
static bool is_listed(const struct trace *trace, const struct untraced_program *wanted)
{
    FOR_EACH (const struct untraced_program, entry, trace->untraced)
        if (entry->library && g_str_equal(entry->library, wanted->library) &&
            g_str_equal(entry->command, wanted->command) &&
            g_str_equal(entry->only_executable, wanted->only_executable))
            return true;
    return false;
}

void library_heaps_note_mapping(struct trace *trace, uint32_t process, uint32_t stack,
                                GHashTable *judged)
{
    uint32_t module =
        stack == NO_STACK ? NO_ID : trace_frame(trace, trace_stack(trace, stack).frame)->module;
    if (module == NO_ID || !g_hash_table_add(judged, GUINT_TO_POINTER(module)))
        return;
    const struct process *user = trace_process(trace, process);
    const char *path = trace_module(trace, module)->path;
    const char *allocator = g_str_equal(path, user->executable) ? NULL : private_allocator_of(path);
    struct untraced_program entry = {.parent = NO_ID,
                                     .command = user->command,
                                     .reason = allocator,
                                     .only_executable = user->executable,
                                     .library = path};
    if (allocator && !is_listed(trace, &entry))
        g_array_append_val(trace->untraced, entry);
}
