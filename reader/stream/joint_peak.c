#include "reader/stream/joint_peak.h"

#include "reader/base/containers.h"
#include "reader/base/order.h"

struct turn {
    uint64_t time_ns, change;
};

/* An exec's end comes before the start that shares its time. */
static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left;
    const struct turn *b = right;
    return a->time_ns != b->time_ns ? larger_first(b->time_ns, a->time_ns)
                                    : larger_first(a->change, b->change);
}

static uint64_t known_end(const struct process *process)
{
    return process->end == END_RUNNING ? UINT64_MAX : process->end_ns;
}

/* By process: when the last of its tree ended. */
static uint64_t *ends_of_trees(const struct trace *trace)
{
    uint64_t *ends = g_new0(uint64_t, trace->processes->len);
    for (uint32_t id = trace->processes->len; id-- > 0;) {
        const struct process *process = trace_process(trace, id);
        ends[id] = MAX(ends[id], known_end(process));
        if (process->parent < id)
            ends[process->parent] = MAX(ends[process->parent], ends[id]);
    }
    for (uint32_t id = 0; id < trace->processes->len; id++)
        ends[id] = ends[MIN(trace_process(trace, id)->parent, id)];
    return ends;
}

/* One that nobody saw gone may have been idle for as long as its tree ran. */
static uint64_t latest_end(const struct process *process, const uint64_t *tree_ends)
{
    bool is_silent = process->end == END_SIGNAL || process->end == END_UNKNOWN;
    return is_silent && !process->end_doubt_ns ? tree_ends[process->id] : known_end(process);
}

static bool may_have_been_gone_at(const struct process *process, uint64_t time_ns)
{
    return time_ns <= process->end_ns && process->end_ns - time_ns < process->end_doubt_ns;
}

static uint64_t highest_sum(GArray *turns)
{
    g_array_sort(turns, compare_turns);
    uint64_t highest = 0, together = 0;
    FOR_EACH (const struct turn, turn, turns) {
        together += turn->change;
        highest = MAX(highest, together);
    }
    return highest;
}

struct trust trust_in_joint_peak(struct trust sum, const struct trace *trace, const GArray *peaks,
                                 struct gauge heap, uint64_t earlier_limit)
{
    g_autofree uint64_t *tree_ends = ends_of_trees(trace);
    g_autoptr(GArray) turns = g_array_new(false, false, sizeof(struct turn));
    uint64_t lowest = 0, perhaps_missed = 0, perhaps_gone = 0;
    FOR_EACH (const struct process_peak, peak, peaks) {
        const struct process *process = peak->process;
        uint64_t end_ns = latest_end(process, tree_ends), most = peak->bytes + peak->margin;
        struct turn both[] = {{process->start_ns, most},
                              {MAX(end_ns, process->start_ns + 1), -most}};
        g_array_append_vals(turns, both, G_N_ELEMENTS(both));
        lowest = MAX(lowest, peak->bytes);
        perhaps_missed += end_ns > known_end(process) ? most : 0;
        perhaps_gone += may_have_been_gone_at(process, heap.peak_time_ns) ? most : 0;
    }
    if (sum.has_ledger)
        perhaps_missed = perhaps_gone = UINT64_MAX;
    uint64_t highest = perhaps_missed ? highest_sum(turns) : 0;
    uint64_t above = MIN(highest - MIN(highest, heap.peak), perhaps_missed);
    uint64_t below = MIN(heap.peak - MIN(lowest, heap.peak), perhaps_gone);
    sum.peak_margin = MAX(MAX(above, below), earlier_limit - MIN(earlier_limit, heap.peak));
    if (sum.peak_margin &&
        (sum.history == ANSWER_EXACT || (sum.history == ANSWER_AT_LEAST && heap.peak > lowest)))
        sum.history = ANSWER_ESTIMATED;
    return sum;
}
