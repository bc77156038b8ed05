#include "reader/sources/ring/go_parents.h"

#include "reader/sources/untraceable.h"

void go_parents_note(struct go_parents *parents, const struct process *process)
{
    if (!parents->executables)
        parents->executables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!g_hash_table_contains(parents->executables, process->executable))
        g_hash_table_insert(parents->executables, g_strdup(process->executable),
                            GINT_TO_POINTER(!is_go_without_exec(process->executable)));
    if (!g_hash_table_lookup(parents->executables, process->executable))
        return;
    parents->are_several |= parents->pid && parents->pid != process->pid;
    parents->pid = process->pid;
}

void go_parents_report(const struct go_parents *parents, struct trace *trace)
{
    if (!parents->pid || (!parents->are_several && parents->pid == parents->childless_pid))
        return;
    struct untraced_program program = {
        .parent = NO_ID,
        .reason = "Go starts programs where no hook sees it, and one that is static or gets no "
                  "LD_PRELOAD leaves no sign",
    };
    g_array_append_val(trace->untraced, program);
}

void go_parents_clear(struct go_parents *parents)
{
    g_clear_pointer(&parents->executables, g_hash_table_unref);
}
