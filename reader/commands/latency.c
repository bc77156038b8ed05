#include "reader/views/latency.h"
#include "reader/base/text.h"
#include "reader/commands/command.h"
#include "reader/commands/input_program.h"
#include "reader/commands/reading.h"

enum { MOST_ROWS = 1000 };

struct latency_options {
    bool as_json;
    const char *baseline_path;
    uint64_t rows;
};

static struct latency_options given = {.rows = 5};

static bool option_rows(const struct option_spec *option, const char *text, GError **error)
{
    return option_count(option, text, error) &&
           ((given.rows >= 1 && given.rows <= MOST_ROWS) || fail(error, "give 1 to %d", MOST_ROWS));
}

static const struct option_group latency_group = {
    "Options",
    (const struct option_spec[]){
        {"json", 0, NULL, "Print JSON", option_json, &given.as_json, NULL},
        {"top", 0, "N", "Show this many slow calls, threads and names of spans (5)", option_rows,
         &given.rows, NULL},
        {"baseline", 0, "PATH", "Compare time and RSS with this earlier run", option_text,
         &given.baseline_path, NULL},
        {0},
    },
};

/* The caller frees the result before it closes the reading. */
static struct latency *measure(const struct latency_options *options, struct reading *reading,
                               bool notes_gaps)
{
    struct tally *tally = tally_new(reading->stream);
    struct call_times *calls = call_times_new(reading->stream, (unsigned)options->rows);
    struct span_times *spans = span_times_new(reading->stream);
    struct collector_times *collector = collector_times_new(reading->stream);
    reading_run(reading);

    struct latency *latency = latency_new(tally, calls, spans, collector);
    bool is_untimed = !latency->timed && !latency->spans->len;
    if (notes_gaps || is_untimed)
        print_gap_notes(tally);
    return latency;
}

static bool check_has_times(const struct latency *latency, GError **error)
{
    if (latency->timed || latency->spans->len || latency->collector.domains->len)
        return true;
    if (!latency->stats->processes->len)
        return fail(error, "there is no process to show");
    return fail(error,
                "this trace was not timed, and has no spans%s: trace with LIBTRACE_LATENCY=1 "
                "or 'record --latency', or run 'tracereader latency -- PROGRAM'",
                latency->stats->all.lost_events ? " among the events that were kept" : "");
}

/* A run that has been read. */
struct run {
    struct reading reading;
    struct latency *latency; /* NULL if there is no such run */
};

static void close_run(struct run *run)
{
    if (!run->latency)
        return;
    g_clear_pointer(&run->latency, latency_free);
    reading_close(&run->reading);
}

static bool read_baseline(const struct latency_options *options, struct run *run, GError **error)
{
    if (!reading_open_path(&run->reading, options->baseline_path, error))
        return false;
    run->latency = measure(options, &run->reading, true);
    if (check_has_times(run->latency, error))
        return true;
    g_prefix_error(error, "%s: ", options->baseline_path);
    return false;
}

static bool read_source(const struct latency_options *options, struct run *run,
                        const struct arguments *arguments, GError **error)
{
    set_for_program("LIBTRACE_LATENCY", "1");
    if (!reading_open(&run->reading, arguments, false, error))
        return false;
    run->latency = measure(options, &run->reading, options->as_json);
    return check_has_times(run->latency, error);
}

static void print_as_text(const struct latency_options *options, const struct run *run,
                          const struct run *baseline)
{
    struct output *out = standard_output();
    print_latency_preamble(out, run->latency);
    if (baseline->latency) {
        g_autofree char *name = g_path_get_basename(options->baseline_path);
        const char *allocator = chosen_allocator();
        print_latency_comparison(out, baseline->latency, run->latency, name,
                                 allocator ? path_last_component(allocator) : NULL);
    }
    print_latency_figures(out, run->latency, run->reading.input->symbols, (unsigned)options->rows);
}

static void print_as_json(const struct run *run, const struct run *baseline)
{
    struct json json = {.out = standard_output()};
    json_open(&json, NULL, '{');
    json_latency(&json, run->latency, run->reading.input->symbols);
    if (baseline->latency) {
        json_open(&json, "baseline", '{');
        json_latency(&json, baseline->latency, baseline->reading.input->symbols);
        json_close(&json, '}');
    }
    json_close(&json, '}');
    json_end_line(&json);
}

static int run_latency(const struct arguments *arguments, GError **error)
{
    struct run baseline = {0};
    struct run run = {0};
    bool has_times = (!given.baseline_path || read_baseline(&given, &baseline, error)) &&
                     read_source(&given, &run, arguments, error);
    if (has_times && given.as_json)
        print_as_json(&run, &baseline);
    else if (has_times)
        print_as_text(&given, &run, &baseline);
    close_run(&run);
    close_run(&baseline);
    return has_times ? STATUS_DONE : STATUS_TROUBLE;
}

const struct command latency_command = {
    .name = "latency",
    .summary = "Show how long allocator calls, spans and collector pauses took",
    .usage = INPUT_USAGE,
    .description = "Gives percentiles, each thread's share of time in the allocator, and the "
                   "slowest calls. A program that is run here is timed; any other needs "
                   "LIBTRACE_LATENCY=1, except for its spans.\n" INPUT_DESCRIPTION,
    .groups = {&latency_group, &input_options, &tracing_options, &filter_options},
    .examples =
        {
            {"tracereader latency -- ./prog", "Time a program's allocator calls."},
            {"tracereader record --latency -o glibc.trace -- ./prog",
             "Keep a timed run, and then:"},
            {"tracereader latency --baseline glibc.trace --allocator mimalloc -- ./prog",
             "Compare it with another allocator."},
            {"tracereader latency --thread worker --from 10s prog.trace",
             "Look at one thread, once it is warm."},
        },
    .run = run_latency,
};
