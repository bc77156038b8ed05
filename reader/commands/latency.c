#include "reader/views/latency.h"
#include "reader/commands/command.h"
#include "reader/commands/input_program.h"
#include "reader/commands/reading.h"

enum { MOST_ROWS = 1000 };

static bool as_json;
static uint64_t rows = 5;

static bool option_rows(const struct option_spec *option, const char *text, GError **error)
{
    return option_count(option, text, error) &&
           ((rows >= 1 && rows <= MOST_ROWS) || fail(error, "give 1 to %d", MOST_ROWS));
}

static const struct option_group latency_options = {
    "Options",
    (const struct option_spec[]){
        {"json", 0, NULL, "Print JSON", option_flag, &as_json, NULL},
        {"top", 0, "N", "Show this many slow calls, threads and names of spans (5)", option_rows,
         &rows, NULL},
        {0},
    },
};

/* The caller frees the result before it closes the reading. */
static struct latency *measure(struct reading *reading)
{
    struct tally *tally = tally_new(reading->stream);
    struct call_times *calls = call_times_new(reading->stream, (unsigned)rows);
    struct span_times *spans = span_times_new(reading->stream);
    reading_run(reading);
    span_times_finish(spans);

    struct latency *latency = latency_new(tally, calls, spans);
    bool is_untimed = !latency->timed && !latency->spans->len;
    if (as_json || is_untimed)
        print_gap_notes(tally);
    span_times_free(spans);
    call_times_free(calls);
    tally_free(tally);
    return latency;
}

static bool check_has_times(const struct latency *latency, GError **error)
{
    if (latency->timed || latency->spans->len)
        return true;
    if (!latency->stats->processes->len)
        return fail(error, "there is no process to show");
    return fail(error, "this trace was not timed, and has no spans: trace with LIBTRACE_LATENCY=1 "
                       "or 'record --latency', or run 'tracereader latency -- PROGRAM'");
}

static void print_latency(const struct latency *latency, struct symbols *symbols)
{
    if (!as_json) {
        print_latency_text(standard_output(), latency, symbols, (unsigned)rows);
        return;
    }
    struct json json = {.out = standard_output()};
    json_open(&json, NULL, '{');
    json_latency(&json, latency, symbols);
    json_close(&json, '}');
    json_end_line(&json);
}

static int run_latency(const struct arguments *arguments, GError **error)
{
    if (as_json)
        reserve_standard_output();
    set_for_program("LIBTRACE_LATENCY", "1");
    struct reading reading;
    if (!reading_open(&reading, arguments, false, error))
        return STATUS_TROUBLE;
    struct latency *latency = measure(&reading);
    if (check_has_times(latency, error))
        print_latency(latency, reading.input->symbols);
    latency_free(latency);
    reading_close(&reading);
    return *error ? STATUS_TROUBLE : STATUS_DONE;
}

const struct command latency_command = {
    .name = "latency",
    .summary = "Show how long allocator calls and spans took",
    .usage = INPUT_USAGE,
    .description = "Gives percentiles, each thread's share of time in the allocator, and the "
                   "slowest calls. A program that is run here is timed; any other needs "
                   "LIBTRACE_LATENCY=1, except for its spans.\n" INPUT_DESCRIPTION,
    .groups = {&latency_options, &input_options, &tracing_options, &filter_options},
    .examples =
        {
            {"tracereader latency -- ./prog", "Time a program's allocator calls."},
            {"tracereader latency --thread worker --from 10s prog.trace",
             "Look at one thread, once it is warm."},
        },
    .run = run_latency,
};
