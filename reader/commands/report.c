#include "reader/views/report.h"
#include "reader/commands/analysis_options.h"
#include "reader/commands/command.h"
#include "reader/commands/input_program.h"
#include "reader/views/block_stories.h"

#define NOT_GIVEN UINT64_MAX

enum { OVERVIEW_ROWS = 3, LIST_ROWS = 10, LIST_DEPTH = 8 };

struct report_options {
    const struct metric *metric;
    bool as_json, tells_story, top_down, bottom_up, lists_runtime;
    uint64_t top;
    uint64_t depth;
    int merging;
};

static struct report_options given = {.top = NOT_GIVEN, .depth = NOT_GIVEN, .merging = -1};

static const char *const mergings[] = {
    [MERGE_LINE] = "line",
    [MERGE_FUNCTION] = "function",
    [MERGE_MODULE] = "module",
    [MERGE_STACK] = "stack",
    NULL,
};

static const struct option_group report_group = {
    "Options",
    (const struct option_spec[]){
        {"by", 0, "METRIC", "Rank call sites by one of the metrics above", option_metric,
         &given.metric, NULL},
        {"at", 0, "TIME",
         "The moment for peak, rss or pinned: 10s after the start, -10s before the end", option_at,
         NULL, NULL},
        {"top", 0, "N", "Show this many sites (10, or 3 in the overview); 0 shows all",
         option_count, &given.top, NULL},
        {"frames", 0, "N",
         "Show this many frames of each site (8) or levels of a tree; 0 shows all", option_count,
         &given.depth, NULL},
        {"merge", 0, "UNIT", "What makes one site (by default a line, or in a tree a function)",
         option_choice, &given.merging, mergings},
        {"top-down", 0, NULL, "Show a tree, from main to what it calls", option_flag,
         &given.top_down, NULL},
        {"bottom-up", 0, NULL, "Show a tree, from each site to all of its callers", option_flag,
         &given.bottom_up, NULL},
        {"runtime", 0, NULL, "With leaks, also list the runtimes' own blocks", option_flag,
         &given.lists_runtime, NULL},
        {"json", 0, NULL, "Print JSON, with one site for each whole stack", option_json,
         &given.as_json, NULL},
        {0},
    },
};

static struct report_layout chosen_layout(const struct report_options *options)
{
    struct report_layout layout = {
        .top = options->metric || options->tells_story ? LIST_ROWS : OVERVIEW_ROWS,
        .merging = options->as_json ? MERGE_STACK : MERGE_LINE,
        .is_tree = options->top_down || options->bottom_up,
        .direction = options->top_down ? TOP_DOWN : BOTTOM_UP,
        .lists_runtime = options->lists_runtime,
    };
    if (layout.is_tree)
        layout.merging = MERGE_FUNCTION;
    if (options->merging >= 0)
        layout.merging = (enum merging)options->merging;
    if (options->top != NOT_GIVEN)
        layout.top = options->top;
    bool shows_whole_stacks =
        options->top_down || layout.merging == MERGE_STACK || options->as_json;
    layout.depth = shows_whole_stacks ? 0 : LIST_DEPTH;
    if (options->depth != NOT_GIVEN)
        layout.depth = options->depth;
    return layout;
}

/* An option that only shapes one metric's report asks for the first of them. */
static bool settle_metric(struct report_options *options, GError **error)
{
    if (options->top_down && options->bottom_up)
        return fail(error, "--top-down and --bottom-up exclude each other");
    if (!options->metric && options->lists_runtime)
        options->metric = &leaks_metric;
    const struct filter_settings *filters = chosen_filters(error);
    if (!filters)
        return false;
    bool has_story = filters->address && !options->as_json;
    if (!options->metric &&
        (chosen_analysis_settings()->at_present || options->top_down || options->bottom_up ||
         options->merging >= 0 || (options->depth != NOT_GIVEN && !has_story)))
        options->metric = &peak_metric;
    options->tells_story = has_story && !options->metric;
    return check_moment_applies(options->metric, error);
}

static void report_overview(const struct report_options *options, struct reading *reading,
                            struct analysis *analysis, const struct report_layout *layout)
{
    for (const struct metric *const *each = overview_metrics; *each; each++)
        analysis_follow(analysis, *each);
    reading_run(reading);
    if (options->as_json) {
        print_overview_json(standard_output(), analysis, layout);
    } else {
        print_bad_frees(standard_output(), analysis, layout->bad_frees);
        print_overview_text(standard_output(), analysis, layout->top);
    }
}

static void report_metric(const struct report_options *options, struct reading *reading,
                          struct analysis *analysis, const struct report_layout *layout)
{
    struct profile *profile = read_profile(reading, analysis, options->metric);
    if (options->as_json) {
        print_report_json(standard_output(), analysis, profile, layout);
    } else {
        print_bad_frees(standard_output(), analysis, layout->bad_frees);
        print_report_text(standard_output(), analysis, profile, layout);
    }
    profile_free(profile);
}

static void report_story(struct reading *reading, struct analysis *analysis,
                         const struct report_layout *layout)
{
    struct address_story *story = address_story_new(reading->stream, layout->top);
    reading_run(reading);
    print_bad_frees(standard_output(), analysis, layout->bad_frees);
    print_address_story(standard_output(), story, analysis->symbols, layout->depth);
}

static int run_report(const struct arguments *arguments, GError **error)
{
    if (!given.metric) {
        input_inspect_at_exit(INSPECT_UNREACHABLE);
        input_inspect(INSPECT_RSS);
    }
    struct reading reading;
    if (!settle_metric(&given, error) || !reading_open(&reading, arguments, false, error))
        return STATUS_TROUBLE;
    struct report_layout layout = chosen_layout(&given);
    struct analysis *analysis = start_analysis(&reading);
    struct bad_frees *bad_frees = bad_frees_new(reading.stream);
    layout.bad_frees = bad_frees;
    if (given.metric)
        report_metric(&given, &reading, analysis, &layout);
    else if (given.tells_story)
        report_story(&reading, analysis, &layout);
    else
        report_overview(&given, &reading, analysis, &layout);
    if (given.metric || given.as_json || given.tells_story)
        print_gap_notes(analysis->tally);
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
    .groups = {&report_group, &analysis_options, &input_options, &tracing_options, &filter_options},
    .examples =
        {
            {"tracereader report -- ./prog", "Run a program, and see where its memory goes."},
            {"tracereader report --by unreachable -- ./prog", "Find the blocks that it loses."},
            {"tracereader report --by holders -p 1234", "See what holds a server's heap."},
            {"tracereader report --by growth --from 1min -p 1234", "Find a server's slow leak."},
            {"tracereader report --address 0x55d0c0a012a8", "See what was where a crash happened."},
            {"tracereader report --by peak --top-down prog.trace",
             "Break the peak down by caller."},
        },
    .run = run_report,
};
