#include "reader/commands/baseline.h"

bool baseline_read(struct baseline *baseline, const char *path, const struct metric *metric,
                   GError **error)
{
    struct reading *reading = &baseline->reading;
    if (!reading_open_path(reading, path, error))
        return false;
    baseline->analysis =
        analysis_new(reading->stream, reading->input->symbols, chosen_analysis_settings());
    baseline->profile = read_profile(reading, baseline->analysis, metric);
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
    analysis_free(baseline->analysis);
    reading_close(&baseline->reading);
}
