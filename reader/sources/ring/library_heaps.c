#include "reader/sources/ring/library_heaps.h"

#include "reader/base/text.h"
#include "reader/sources/untraceable.h"

static bool may_have_heap(struct trace *trace, const char *path, int32_t running_pid)
{
    g_autofree char *in_its_root = g_strdup_printf("/proc/%d/root%s", running_pid, path);
    enum private_allocator answer =
        running_pid > 0 ? private_allocator_in(in_its_root) : PRIVATE_ALLOCATOR_UNKNOWN;
    if (answer == PRIVATE_ALLOCATOR_UNKNOWN)
        answer = private_allocator_in(path);
    if (answer != PRIVATE_ALLOCATOR_UNKNOWN)
        return answer == PRIVATE_ALLOCATOR_FOUND;
    /* Python's mimalloc counts as a pool. */
    if (is_named_as_allocator(path) || g_str_has_prefix(path_last_component(path), "libpython"))
        return false;
    trace_note(trace, "%s cannot be read, and is taken for an allocator by what it imports", path);
    return true;
}

const char *libraries_with_heaps(struct trace *trace, const char *suspects, int32_t running_pid)
{
    g_auto(GStrv) paths = g_strsplit(suspects, "\n", -1);
    g_autoptr(GString) found = g_string_new(NULL);
    for (char **path = paths; *path; path++)
        if (**path && may_have_heap(trace, *path, running_pid))
            g_string_append_printf(found, "%s%s", found->len ? "\n" : "", *path);
    return found->len ? trace_keep_string(trace, found->str) : NULL;
}
