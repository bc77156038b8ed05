#include "reader/analyses/digest.h"
#include "reader/base/units.h"
#include "reader/commands/command.h"
#include "reader/commands/input_program.h"
#include "reader/commands/reading.h"
#include "reader/views/block_stories.h"
#include "reader/views/stats_json.h"
#include "reader/views/stats_text.h"
#include "reader/views/stats_ticks.h"

enum { SHORTEST_INTERVAL_NS = 1000000 };

struct stats_options {
    bool as_json;
    uint64_t interval_ns;
};

static struct stats_options given;

static bool option_interval(const struct option_spec *option, const char *text, GError **error)
{
    return option_duration(option, text, error) && (given.interval_ns >= SHORTEST_INTERVAL_NS ||
                                                    fail(error, "the shortest interval is 1ms"));
}

static const struct option_group stats_group = {
    "Options",
    (const struct option_spec[]){
        {"json", 0, NULL, "Print JSON", option_json, &given.as_json, NULL},
        {"interval", 0, "TIME",
         "Print a line of counters this often, and follow running processes until Ctrl-C",
         option_interval, &given.interval_ns, NULL},
        {0},
    },
};

static void read_or_digest(struct reading *reading, struct digested consumers)
{
    struct source *source = reading->input->source;
    bool wants_all = !filter_thins_calls(reading->filter) && !reading->filter->settings.processes;
    g_autoptr(GArray) figures = wants_all && source->operations->turn_to_digest
                                    ? source->operations->turn_to_digest(source, DIGEST_VERSION)
                                    : NULL;
    reading_run(reading);
    if (figures)
        digest_apply(figures, consumers);
}

static void print_as_json(struct reading *reading)
{
    struct tally *tally = tally_new(reading->stream);
    struct bad_frees *bad_frees = bad_frees_new(reading->stream);
    read_or_digest(reading, (struct digested){.tally = tally});

    struct stats *stats = stats_new(tally, true);
    print_stats_json(standard_output(), stats, bad_frees);
    stats_free(stats);
    print_gap_notes(tally);
}

static void print_as_text(struct reading *reading)
{
    struct analysis *analysis = analysis_new(reading->stream, reading->input->symbols, NULL);
    struct site_totals *mappings = site_totals_new(reading->stream, SITES_OF_MAPPINGS);
    struct bad_frees *bad_frees = bad_frees_new(reading->stream);
    read_or_digest(reading,
                   (struct digested){analysis->tally, analysis->totals, analysis->timeline});

    struct stats *stats = stats_new(analysis->tally, true);
    print_bad_frees(standard_output(), analysis, bad_frees);
    print_stats_text(standard_output(), stats, analysis, mappings);
    stats_free(stats);
}

struct ticker {
    struct tally *tally;
    struct tick_table table;
    bool as_json;
    uint64_t live_from_ns;   /* later ticks are in the present; UINT64_MAX for a recording */
    uint64_t shown_after_ns; /* earlier ticks are not printed */
};

static void print_tick(struct ticker *ticker, bool totals_current)
{
    struct stats *stats = stats_new(ticker->tally, totals_current);
    if (stats->times.to_ns < ticker->shown_after_ns)
        skip_tick_row(&ticker->table, stats);
    else if (ticker->as_json)
        print_stats_tick_json(standard_output(), stats);
    else
        print_tick_row(&ticker->table, stats);
    stats_free(stats);
}

static void take_tick(void *state, uint64_t time_ns)
{
    struct ticker *ticker = state;
    print_tick(ticker, time_ns >= ticker->live_from_ns);
}

static void print_ticks(const struct stats_options *options, struct reading *reading)
{
    const struct input *input = reading->input;
    uint64_t now_ns = (uint64_t)g_get_monotonic_time() * 1000;
    /* Whoever attaches to a process wants its present, not every tick since it started. */
    bool skips_past = input->attached && !reading->filter->selects_times;
    struct ticker ticker = {
        .tally = tally_new(reading->stream),
        .table = {.out = standard_output()},
        .as_json = options->as_json,
        .live_from_ns = input->live ? now_ns : UINT64_MAX,
        .shown_after_ns = skips_past ? now_ns : 0,
    };
    uint64_t earliest_ns = ticker.shown_after_ns - MIN(options->interval_ns, ticker.shown_after_ns);
    stream_set_ticker(reading->stream, options->interval_ns, earliest_ns, take_tick, &ticker);
    while (reading_advance(reading))
        continue;

    ticker.shown_after_ns = 0;
    print_tick(&ticker, true);
    stream_finish(reading->stream);
    print_gap_notes(ticker.tally);
}

static int run_stats(const struct arguments *arguments, GError **error)
{
    input_inspect_at_exit(INSPECT_UNREACHABLE);
    struct reading reading;
    input_inspect(INSPECT_RSS);
    if (!reading_open(&reading, arguments, given.interval_ns != 0, error))
        return STATUS_TROUBLE;
    reading.input->shows_progress &= !given.interval_ns;
    if (given.interval_ns)
        print_ticks(&given, &reading);
    else if (given.as_json)
        print_as_json(&reading);
    else
        print_as_text(&reading);
    reading_close(&reading);
    return STATUS_DONE;
}

const struct command stats_command = {
    .name = "stats",
    .summary = "Show totals, peaks, what is still allocated, and the top call sites",
    .usage = INPUT_USAGE,
    .description = "Shows on one screen how much memory was used, by which process and from "
                   "where, and whether the trace is complete. A figure that cannot be known is "
                   "shown as unknown, or null.\n" INPUT_DESCRIPTION,
    .groups = {&stats_group, &input_options, &tracing_options, &filter_options},
    .examples =
        {
            {"tracereader stats -- make -j2", "Run a build, and rank its processes by memory."},
            {"tracereader stats --min-size 1M prog.trace", "Count only the large blocks."},
            {"tracereader stats --interval 1s -p 1234", "Watch a running process."},
            {"tracereader stats --json | jq .peak_bytes", "Take one figure of the newest trace."},
        },
    .run = run_stats,
};
