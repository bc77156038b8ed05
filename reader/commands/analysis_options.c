#include "reader/commands/analysis_options.h"

#include "reader/base/units.h"
#include "reader/commands/help.h"

static struct analysis_settings settings;

static bool option_suppressions(G_GNUC_UNUSED const struct option_spec *option, const char *path,
                                GError **error)
{
    if (!settings.suppressions)
        settings.suppressions = g_ptr_array_new_with_free_func(g_free);
    return suppressions_load(settings.suppressions, path, error);
}

const struct option_group analysis_options = {
    "Call sites",
    (const struct option_spec[]){
        {"fold", 0, "NAME",
         "Treat this function as an allocator wrapper; * and ? are wildcards; may be repeated",
         option_texts, &settings.folding.functions, NULL},
        {"no-fold", 0, NULL, "Show whole stacks, with allocator wrappers", option_flag,
         &settings.folding.disabled, NULL},
        {"suppressions", 0, "FILE",
         "Set apart the leaks that this LeakSanitizer suppression file names; may be repeated",
         option_suppressions, NULL, NULL},
        {0},
    },
};

char **metric_names(void)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (const struct metric *const *metric = all_metrics; *metric; metric++)
        g_strv_builder_add(names, (*metric)->name);
    return g_strv_builder_end(names);
}

bool option_metric(const struct option_spec *option, const char *text, GError **error)
{
    g_auto(GStrv) names = metric_names();
    int index;
    if (!parse_choice((const char *const *)names, text, &index, error))
        return false;
    *(const struct metric **)option->target = all_metrics[index];
    input_inspect(all_metrics[index]->inspection);
    return true;
}

bool option_at(G_GNUC_UNUSED const struct option_spec *option, const char *text, GError **error)
{
    settings.at_present = true;
    return end_window_at(text, error);
}

const struct analysis_settings *chosen_analysis_settings(void)
{
    return &settings;
}

struct analysis *start_analysis(const struct reading *reading)
{
    return analysis_new(reading->stream, reading->input->symbols, &settings);
}

bool check_moment_applies(const struct metric *metric, GError **error)
{
    return !settings.at_present || (metric && metric->takes_moment) ||
           fail(error, "--at goes with --by peak or --by pinned; --to ends any report early");
}

struct profile *read_profile(struct reading *reading, struct analysis *analysis,
                             const struct metric *metric)
{
    analysis_follow(analysis, metric);
    if (!analysis->settings.at_present) {
        reading_run(reading);
        return analysis_profile(analysis, metric);
    }
    while (reading_advance(reading))
        continue;
    struct stream_times times = stream_times(reading->stream);
    if (!stream_is_past_window(reading->stream))
        trace_note(reading->input->trace, "--at is not before the end of the trace, which lasts %s",
                   format_duration(times.to_ns - times.start_ns).text);
    struct profile *profile = analysis_profile(analysis, metric);
    stream_finish(reading->stream);
    return profile;
}

void print_metrics_help(struct output *out)
{
    enum { SUMMARY_COLUMN = 16 };
    print_help_heading(out, "Metrics");
    for (const struct metric *const *each = all_metrics; *each; each++)
        print_definition(out, (*each)->name, SUMMARY_COLUMN, (*each)->summary);
}
