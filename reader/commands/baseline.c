#include "reader/commands/baseline.h"

static bool is_snapshot(const struct trace *trace)
{
    for (uint32_t id = 0; id < trace->processes->len; id++)
        if (trace_process(trace, id)->end == END_RUNNING)
            return true;
    return false;
}

static struct profile *read_usual_profile(struct reading *reading, struct analysis *analysis)
{
    analysis_follow(analysis, &peak_metric);
    analysis_follow(analysis, &leaks_metric);
    reading_run(reading);
    return analysis_profile(analysis, is_snapshot(analysis->trace) ? &leaks_metric : &peak_metric);
}

bool baseline_read(struct baseline *baseline, const char *path, const struct metric *metric,
                   GError **error)
{
    struct reading *reading = &baseline->reading;
    if (!reading_open_path(reading, path, error))
        return false;
    baseline->analysis = start_analysis(reading);
    baseline->profile = metric ? read_profile(reading, baseline->analysis, metric)
                               : read_usual_profile(reading, baseline->analysis);
    print_gap_notes(baseline->analysis->tally);
    if (profile_check_known(baseline->profile, error))
        return true;
    g_prefix_error(error, "%s: ", path);
    baseline_close(baseline);
    return false;
}

void baseline_close(struct baseline *baseline)
{
    profile_free(baseline->profile);
    reading_close(&baseline->reading);
}
