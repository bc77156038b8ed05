#include "reader/views/diff.h"
#include "reader/commands/baseline.h"
#include "reader/commands/command.h"
#include "reader/commands/input_program.h"

struct diff_options {
    const struct metric *metric; /* NULL leaves it to the first run */
    bool as_json;
    struct report_layout layout;
    int merging;
};

static struct diff_options given = {.layout = {.top = 10, .depth = 5}};

static const char *const merging_names[] = {"line", "function", "stack", NULL};
static const enum merging mergings[] = {MERGE_LINE, MERGE_FUNCTION, MERGE_STACK};

static const struct option_group diff_group = {
    "Options",
    (const struct option_spec[]){
        {"by", 0, "METRIC", "Compare this metric (peak; leaks if A is still running)",
         option_metric, &given.metric, NULL},
        {"at", 0, "TIME", "The moment for peak or pinned, in each run", option_at, NULL, NULL},
        {"top", 0, "N", "Show this many sites that grew, and that shrank (10); 0 shows all",
         option_count, &given.layout.top, NULL},
        {"frames", 0, "N", "Show this many frames of each site (5); 0 shows all", option_count,
         &given.layout.depth, NULL},
        {"merge", 0, "UNIT", "What makes one site (by default a line)", option_choice,
         &given.merging, merging_names},
        {"json", 0, NULL, "Print JSON", option_json, &given.as_json, NULL},
        {0},
    },
};

static bool compare_with(const struct diff_options *options, const struct baseline *baseline,
                         struct reading *reading, GError **error)
{
    struct analysis *analysis = start_analysis(reading);
    struct profile *profile = read_profile(reading, analysis, baseline->profile->metric);
    print_gap_notes(analysis->tally);
    bool known = profile_check_known(profile, error);
    if (known) {
        struct comparison comparison = {{baseline->profile, profile},
                                        counterparts_new(baseline->analysis, analysis)};
        (options->as_json ? print_diff_json : print_diff_text)(standard_output(), &comparison,
                                                               &options->layout);
    } else {
        g_prefix_error(error, "the second run: ");
    }
    profile_free(profile);
    return known;
}

static bool check_two_runs(const struct arguments *arguments, GError **error)
{
    unsigned paths = g_strv_length(arguments->operands);
    return (paths && paths + (arguments->program != NULL) + input_names_process() == 2) ||
           fail(error, "name two runs: 'diff A B', 'diff A -p PID' or 'diff A -- PROGRAM'");
}

static int run_diff(const struct arguments *arguments, GError **error)
{
    given.layout.merging = mergings[given.merging];
    if (!given.metric && (arguments->program || chosen_analysis_settings()->at_present))
        given.metric = &peak_metric;
    struct baseline baseline;
    if (!check_two_runs(arguments, error) || !check_moment_applies(given.metric, error) ||
        !baseline_read(&baseline, arguments->operands[0], given.metric, error))
        return STATUS_TROUBLE;

    const struct arguments second = {arguments->operands + 1, arguments->program};
    struct reading reading;
    bool compared = reading_open(&reading, &second, false, error);
    if (compared) {
        compared = compare_with(&given, &baseline, &reading, error);
        reading_close(&reading);
    }
    baseline_close(&baseline);
    return compared ? STATUS_DONE : STATUS_TROUBLE;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Show which call sites grew and shrank between two runs",
    .usage = "A {B | -p PID | -- PROGRAM ARG...}",
    .description = "Compares a metric of 'report' site by site, also if the program was edited, "
                   "rebuilt or stripped. A and B are each a .trace file, a ring file or a folder "
                   "of rings. Filters apply to both.",
    .print_more_help = print_metrics_help,
    .groups = {&diff_group, &analysis_options, &input_options, &tracing_options, &filter_options},
    .examples =
        {
            {"tracereader diff old.trace new.trace", "See why the peak changed."},
            {"tracereader diff --by allocations old.trace -- ./prog", "Try out a change."},
            {"tracereader export --baseline old.trace -o diff.svg new.trace", "Draw a diff."},
        },
    .run = run_diff,
};
