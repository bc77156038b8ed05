#include "reader/analyses/live_scope.h"

#include "reader/base/containers.h"

const char *live_of_name(enum live_of of)
{
    return of == LIVE_OF_RUNNING ? "running" : of == LIVE_OF_KILLED ? "killed" : "all";
}

static const struct process *first_of_run(const struct trace *trace, const struct process *process)
{
    for (int i = 0;
         i < MOST_FOREBEARS && process->origin == ORIGIN_FORK && process->parent != NO_ID; i++)
        process = trace_process(trace, process->parent);
    return process;
}

uint64_t run_key_of(const struct trace *trace, const struct process *process)
{
    return first_of_run(trace, process)->start_ns + 1;
}

static void find_victim(struct live_scope *scope, const struct trace *trace,
                        const GArray *candidates)
{
    const struct live_candidate *victim = NULL;
    FOR_EACH (const struct live_candidate, each, candidates) {
        if (each->has_ended && process_died(each->process) &&
            (!victim || each->process->end_ns >= victim->process->end_ns))
            victim = each;
    }
    if (!victim)
        return;
    scope->victims_run = run_key_of(trace, victim->process);
    FOR_EACH (const struct live_candidate, each, candidates) {
        if (each->has_ended && process_died(each->process) &&
            each->peak_bytes > victim->peak_bytes &&
            run_key_of(trace, each->process) == scope->victims_run)
            victim = each;
    }
    scope->victim = victim->process;
}

static bool descends_from(const struct trace *trace, const struct process *process,
                          const struct process *forebear)
{
    while (process != forebear && process->parent != NO_ID)
        process = trace_process(trace, process->parent);
    return process == forebear;
}

/* Whether the victim's run is over, with those that started it, and is one of several of the
 * program that took most memory. A helper that some script kills does not make the trace one of a
 * crash. */
static bool is_of_restarts(const struct live_scope *scope, const struct trace *trace,
                           const GArray *candidates)
{
    const struct process *first = first_of_run(trace, scope->victim);
    uint64_t peaks[2] = {0}; /* of other programs, and of this one */
    bool has_other_run = false;
    FOR_EACH (const struct live_candidate, each, candidates) {
        const struct process *its_first = first_of_run(trace, each->process);
        bool is_same = g_str_equal(each->process->executable, scope->victim->executable);
        if (!each->has_ended && (its_first == first || descends_from(trace, first, each->process)))
            return false;
        /* What a sum left cannot be told apart, so the deaths of the run would be short of some. */
        if (each->process->last_summed_death_ns >= scope->victims_run)
            return false;
        has_other_run |=
            is_same && its_first != first &&
            (process_is_sum(its_first) ? its_first->sums_a_run : its_first->end != END_EXEC);
        peaks[is_same] = MAX(peaks[is_same], each->peak_bytes);
    }
    return has_other_run && peaks[true] >= peaks[false];
}

struct live_scope live_scope_choose(const struct trace *trace, const GArray *candidates)
{
    struct live_scope scope = {.of = LIVE_OF_ALL};
    FOR_EACH (const struct live_candidate, each, candidates)
        if (!each->has_ended)
            scope.of = LIVE_OF_RUNNING;
    find_victim(&scope, trace, candidates);
    if (scope.victim && is_of_restarts(&scope, trace, candidates))
        scope.of = LIVE_OF_KILLED;
    FOR_EACH (const struct live_candidate, each, candidates)
        scope.counted += live_scope_counts(&scope, trace, each->process, each->has_ended);
    scope.left_out = candidates->len - scope.counted;
    return scope;
}

bool live_scope_counts(const struct live_scope *scope, const struct trace *trace,
                       const struct process *process, bool has_ended)
{
    if (scope->of == LIVE_OF_KILLED)
        return has_ended && process_died(process) &&
               run_key_of(trace, process) == scope->victims_run;
    return scope->of == LIVE_OF_ALL || !has_ended;
}
