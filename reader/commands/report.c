#include "reader/views/report.h"
#include "reader/commands/analysis_options.h"
#include "reader/commands/command.h"
#include "reader/commands/input_program.h"

#define NOT_GIVEN UINT64_MAX

enum { OVERVIEW_ROWS = 3, LIST_ROWS = 10, LIST_DEPTH = 8 };

static const struct metric *metric;
static bool as_json, top_down, bottom_up, lists_runtime;
static uint64_t top = NOT_GIVEN;
static uint64_t depth = NOT_GIVEN;
static int merging = -1;

static const char *const mergings[] = {
    [MERGE_LINE] = "line",
    [MERGE_FUNCTION] = "function",
    [MERGE_MODULE] = "module",
    [MERGE_STACK] = "stack",
    NULL,
};

static const struct option_group report_options = {
    "Options",
    (const struct option_spec[]){
        {"by", 0, "METRIC", "Rank call sites by one of the metrics above", option_metric, &metric,
         NULL},
        {"at", 0, "TIME", "The moment for peak or pinned: 10s after the start, -10s before the end",
         option_at, NULL, NULL},
        {"top", 0, "N", "Show this many sites (10, or 3 in the overview); 0 shows all",
         option_count, &top, NULL},
        {"frames", 0, "N",
         "Show this many frames of each site (8) or levels of a tree; 0 shows all", option_count,
         &depth, NULL},
        {"merge", 0, "UNIT", "What makes one site (by default a line, or in a tree a function)",
         option_choice, &merging, mergings},
        {"top-down", 0, NULL, "Show a tree, from main to what it calls", option_flag, &top_down,
         NULL},
        {"bottom-up", 0, NULL, "Show a tree, from each site to all of its callers", option_flag,
         &bottom_up, NULL},
        {"runtime", 0, NULL, "With leaks, also list the runtimes' own blocks", option_flag,
         &lists_runtime, NULL},
        {"json", 0, NULL, "Print JSON, with one site for each whole stack", option_flag, &as_json,
         NULL},
        {0},
    },
};

static struct report_layout chosen_layout(void)
{
    struct report_layout layout = {
        .top = metric ? LIST_ROWS : OVERVIEW_ROWS,
        .merging = as_json ? MERGE_STACK : MERGE_LINE,
        .is_tree = top_down || bottom_up,
        .direction = top_down ? TOP_DOWN : BOTTOM_UP,
        .lists_runtime = lists_runtime,
    };
    if (layout.is_tree)
        layout.merging = MERGE_FUNCTION;
    if (merging >= 0)
        layout.merging = (enum merging)merging;
    if (top != NOT_GIVEN)
        layout.top = top;
    bool shows_whole_stacks = top_down || layout.merging == MERGE_STACK || as_json;
    layout.depth = shows_whole_stacks ? 0 : LIST_DEPTH;
    if (depth != NOT_GIVEN)
        layout.depth = depth;
    return layout;
}

/* An option that only shapes one metric's report asks for the first of them. */
static bool settle_metric(GError **error)
{
    if (top_down && bottom_up)
        return fail(error, "--top-down and --bottom-up exclude each other");
    if (!metric && lists_runtime)
        metric = &leaks_metric;
    if (!metric && (chosen_analysis_settings()->at_present || top_down || bottom_up ||
                    merging >= 0 || depth != NOT_GIVEN))
        metric = &peak_metric;
    return check_moment_applies(metric, error);
}

static void report_overview(struct reading *reading, struct analysis *analysis,
                            const struct report_layout *layout)
{
    for (const struct metric *const *each = overview_metrics; *each; each++)
        analysis_follow(analysis, *each);
    reading_run(reading);
    if (as_json)
        print_overview_json(standard_output(), analysis, layout);
    else
        print_overview_text(standard_output(), analysis, layout->top);
}

static void report_metric(struct reading *reading, struct analysis *analysis,
                          const struct report_layout *layout)
{
    struct profile *profile = read_profile(reading, analysis, metric);
    if (as_json)
        print_report_json(standard_output(), analysis, profile, layout);
    else
        print_report_text(standard_output(), analysis, profile, layout);
    profile_free(profile);
}

static int run_report(const struct arguments *arguments, GError **error)
{
    if (as_json)
        reserve_standard_output();
    struct reading reading;
    if (!settle_metric(error) || !reading_open(&reading, arguments, false, error))
        return STATUS_TROUBLE;
    struct report_layout layout = chosen_layout();
    struct analysis *analysis =
        analysis_new(reading.stream, reading.input->symbols, chosen_analysis_settings());
    if (metric)
        report_metric(&reading, analysis, &layout);
    else
        report_overview(&reading, analysis, &layout);
    if (metric || as_json)
        print_gap_notes(analysis->tally);
    analysis_free(analysis);
    reading_close(&reading);
    return STATUS_DONE;
}

const struct command report_command = {
    .name = "report",
    .summary = "Rank the call sites behind the peak, leaks, growth, churn and more",
    .usage = INPUT_USAGE,
    .description = "Says which lines to change. Without --by, it gives a one-page overview. "
                   "Allocator wrappers are folded, so each site starts at the code that wanted "
                   "the memory.\n" INPUT_DESCRIPTION,
    .print_more_help = print_metrics_help,
    .groups = {&report_options, &analysis_options, &input_options, &tracing_options,
               &filter_options},
    .examples =
        {
            {"tracereader report -- ./prog", "Run a program, and see where its memory goes."},
            {"tracereader report --by leaks --suppressions lsan.supp",
             "List the newest trace's leaks."},
            {"tracereader report --by growth --from 1min -p 1234", "Find a server's slow leak."},
            {"tracereader report --by peak --top-down prog.trace",
             "Break the peak down by caller."},
        },
    .run = run_report,
};
