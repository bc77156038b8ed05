#include "reader/commands/baseline.h"

bool baseline_read(struct baseline *baseline, const char *path, const struct metric *metric,
                   GError **error)
{
    struct reading *reading = &baseline->reading;
    struct input *input = chosen_filters(error) ? input_open_path(path, error) : NULL;
    if (!input || !reading_connect(reading, input, error))
        return false;
    baseline->analysis = analysis_new(reading->stream, input->symbols, chosen_analysis_settings());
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
