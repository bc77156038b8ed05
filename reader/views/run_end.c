#include "reader/views/run_end.h"

#include "reader/base/containers.h"
#include "reader/base/text.h"
#include "reader/views/processes.h"

/* From least to most worth telling. */
enum fate { SUCCEEDED, FAILED, VANISHED, KILLED, RUNS_ON };

static enum fate fate_of(const struct process *process)
{
    switch (process->end) {
    case END_RUNNING:
        return RUNS_ON;
    case END_SIGNAL:
        return KILLED;
    case END_UNKNOWN:
        return VANISHED;
    default:
        return process->end == END_EXIT && process->exit_status > 0 ? FAILED : SUCCEEDED;
    }
}

const struct process *process_that_ends_run(const struct stats *stats)
{
    g_assert(stats->processes->len > 0);
    const struct process *first =
        trace_last_image(stats->trace, stats_first_process(stats)->process);
    const struct process *worst = first;
    FOR_EACH (const struct process_stats, entry, stats->processes) {
        const struct process *other = entry->process;
        /* When a process vanished, its end is only known to be no earlier than its last event. */
        bool may_outlive =
            other->end == END_RUNNING || other->end == END_UNKNOWN || other->end_ns > first->end_ns;
        if (may_outlive && fate_of(other) > fate_of(worst))
            worst = other;
    }
    return worst;
}

void print_run_end(struct output *out, const struct stats *stats)
{
    const struct process *process = process_that_ends_run(stats);
    if (process->pid != stats_first_process(stats)->process->pid)
        output_printf(out, "pid %d ", process->pid);
    print_process_end(out, process);
}

void print_death(struct output *out, const struct live_scope *live)
{
    const struct process *victim = live->victim;
    if (!victim)
        return;
    g_autofree char *command = text_safe(victim->command);
    output_style(out, STYLE_WARNING);
    output_printf(out, "%s (pid %d) ", command, victim->pid);
    output_text(out, victim->end == END_SIGNAL ? "was " : "");
    print_process_end(out, victim);
    output_text(out, victim->end == END_SIGNAL ? "." : ", as by a crash or SIGKILL.");
    output_style(out, STYLE_PLAIN);
    if (live->of != LIVE_OF_KILLED && live->counted + live->left_out > 1)
        output_printf(out, " For what it held, add --process %d.", victim->pid);
    output_char(out, '\n');
}
