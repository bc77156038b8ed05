#include "reader/commands/export_options.h"

#include "reader/base/units.h"
#include "reader/commands/analysis_options.h"

static struct export_settings settings = {
    .metric = &peak_metric,
    .slow_ns = SECOND_NS / 10000,
    .interval_ns = 10 * SECOND_NS,
};

char **format_names(void)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (const struct export_format *const *format = export_formats; *format; format++)
        g_strv_builder_add(names, (*format)->name);
    return g_strv_builder_end(names);
}

bool option_format(const struct option_spec *option, const char *text, GError **error)
{
    g_auto(GStrv) names = format_names();
    int index;
    if (!parse_choice((const char *const *)names, text, &index, error))
        return false;
    *(const struct export_format **)option->target = export_formats[index];
    return true;
}

const struct option_group export_metric_options = {
    "Formats of one metric",
    (const struct option_spec[]){
        {"by", 0, "METRIC", "One of those of 'report'; by default the peak", option_metric,
         &settings.metric, NULL},
        {"at", 0, "TIME", "The moment for peak or pinned", option_at, NULL, NULL},
        {0},
    },
};

const struct option_group export_baseline_options = {
    "Flame graphs",
    (const struct option_spec[]){
        {"baseline", 0, "PATH", "Draw what changed since this earlier run", option_text,
         &settings.baseline_path, NULL},
        {0},
    },
};

const struct option_group export_timeline_options = {
    "Timelines",
    (const struct option_spec[]){
        {"calls", 0, NULL, "Draw every allocator call; best with --from and --to", option_flag,
         &settings.every_call, NULL},
        {"slow", 0, "TIME", "Draw the timed calls that take this long; by default 100us",
         option_duration, &settings.slow_ns, NULL},
        {"resolution", 0, "TIME", "Summarise memory over stretches of this length", option_duration,
         &settings.resolution_ns, NULL},
        {0},
    },
};

const struct option_group export_follow_options = {
    "Following",
    (const struct option_spec[]){
        {"follow", 'f', NULL, "Go on until the processes end, or until Ctrl-C", option_flag,
         &settings.follow, NULL},
        {0},
    },
};

const struct option_group export_interval_options = {
    "Prometheus and OTLP",
    (const struct option_spec[]){
        {"interval", 0, "TIME", "How often to report on running processes; by default 10s",
         option_duration, &settings.interval_ns, NULL},
        {0},
    },
};

const struct option_group export_endpoint_options = {
    "OTLP",
    (const struct option_spec[]){
        {"endpoint", 0, "URL", "Send to this receiver; by default, $OTEL_EXPORTER_OTLP_ENDPOINT",
         option_text, &settings.endpoint, NULL},
        {0},
    },
};

/* Each group is also among those of export_command. */
static const struct {
    unsigned bits; /* enum export_options: any of them will do */
    const struct option_group *group;
} groups[] = {
    {EXPORT_TAKES_FOLLOW, &export_follow_options},
    {EXPORT_TAKES_INTERVAL, &export_interval_options},
    {EXPORT_TAKES_ENDPOINT, &export_endpoint_options},
    {EXPORT_TAKES_METRIC, &export_metric_options},
    {EXPORT_TAKES_METRIC | EXPORT_TAKES_CALL_SITES, &analysis_options},
    {EXPORT_TAKES_TIMELINE, &export_timeline_options},
    {EXPORT_TAKES_BASELINE, &export_baseline_options},
};

const struct export_settings *chosen_export_settings(const struct export_format *format,
                                                     GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
        const struct option_spec *given = first_option_given(groups[i].group);
        if (given && !(format->options & groups[i].bits)) {
            fail(error, "--%s does not apply to the format '%s'", given->name, format->name);
            return NULL;
        }
    }
    settings.call_sites = chosen_analysis_settings();
    return check_moment_applies(settings.metric, error) ? &settings : NULL;
}
