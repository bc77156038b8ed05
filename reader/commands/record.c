#include "reader/analyses/digest.h"
#include "reader/base/messages.h"
#include "reader/base/output_file.h"
#include "reader/base/text.h"
#include "reader/base/units.h"
#include "reader/commands/command.h"
#include "reader/commands/input.h"
#include "reader/commands/input_program.h"
#include "reader/recorder/child.h"
#include "reader/recorder/program_source.h"
#include "reader/stream/jump_maps.h"
#include "reader/tracefile/trace_writer.h"
#include "reader/views/stats_summary.h"

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };
enum { FLUSH_INTERVAL_US = 500000, PREFETCH_INTERVAL_US = 20000, LONGEST_STEM = 200 };

struct record_options {
    const char *output_path;
    uint64_t duration_ns;
    bool omits_summary;
};

static struct record_options given;

static const struct option_group record_group = {
    "Options",
    (const struct option_spec[]){
        {"output", 'o', "FILE", "Write here ('-' is stdout) instead of to a new PROGRAM.trace",
         option_text, &given.output_path, NULL},
        {"duration", 0, "TIME", "With -p, stop after this long", option_duration,
         &given.duration_ns, NULL},
        {"quiet", 'q', NULL, "Print no summary", option_flag, &given.omits_summary, NULL},
        {0},
    },
};

struct recording {
    struct input *input;
    struct output_file file;
    struct trace_writer *writer;
    struct stream *stream; /* for the summary and the digest */
    struct digest_maker *digest;
    int64_t flushed_us, prefetched_us;
    bool reported_failure;
};

static bool open_output(struct output_file *file, char *const *program, GError **error)
{
    if (given.output_path)
        return output_file_open(file, given.output_path, OUTPUT_PRIVATE, error);
    const char *name = program ? path_last_component(program[0]) : "";
    g_autofree char *stem = g_strndup(*name ? name : "recording", LONGEST_STEM);
    return output_file_open_new(file, stem, "trace", OUTPUT_PRIVATE, error);
}

/* Names are looked up while the program runs, so that little is left for the end. */
static void keep_file_current(struct recording *recording)
{
    int64_t now_us = g_get_monotonic_time();
    if (now_us - recording->prefetched_us >= PREFETCH_INTERVAL_US) {
        symbols_prefetch(recording->input->symbols);
        recording->prefetched_us = now_us;
    }
    if (now_us - recording->flushed_us >= FLUSH_INTERVAL_US) {
        trace_writer_flush(recording->writer);
        recording->flushed_us = now_us;
    }
    int cause = trace_writer_error(recording->writer);
    if (cause && !recording->reported_failure) {
        print_note("cannot write %s: %s; the program runs on", recording->file.name,
                   g_strerror(cause));
        recording->reported_failure = true;
        if (recording->input->attached)
            input_stop(recording->input);
    }
}

/* Returns how many events there were. */
static uint64_t record_events(struct recording *recording)
{
    struct source *source = recording->input->source;
    uint64_t total = 0;
    while (!source->ended) {
        struct event events[STREAM_BATCH];
        size_t count = source->operations->read(source, events, STREAM_BATCH);
        trace_writer_add(recording->writer, events, count);
        if (digest_maker_take(recording->digest, events, count) || !given.omits_summary)
            stream_feed(recording->stream, events, count);
        total += count;
        keep_file_current(recording);
        input_attend(recording->input);
    }
    stream_finish(recording->stream);
    return total;
}

static void print_waits(struct output *out, const struct trace *trace)
{
    uint64_t waits = 0;
    uint64_t wait_ns = 0;
    for (uint32_t id = 0; id < trace->processes->len; id++) {
        waits += trace_process(trace, id)->totals.recorder_waits;
        wait_ns += trace_process(trace, id)->totals.recorder_wait_ns;
    }
    if (waits)
        output_printf(out, "The program waited for the recorder %s time%s, %s in all.\n",
                      format_count(waits).text, plural(waits), format_duration(wait_ns).text);
}

static void print_summary(const struct recording *recording, const struct tally *tally,
                          const struct output_result *result)
{
    struct output *out = output_new(stderr);
    struct stats *stats = stats_new(tally, true);
    print_stats_summary(out, stats);
    stats_free(stats);
    output_char(out, '\n');
    print_waits(out, recording->input->trace);
    if (!result->error) {
        g_autofree char *name = text_command_line((char *[]){recording->file.name, NULL});
        output_printf(out, "Wrote %s (%s).", name, format_bytes(result->bytes).text);
        if (!recording->file.is_stdout)
            output_printf(out, " Next: tracereader stats %s%s", *name == '-' ? "./" : "", name);
        output_char(out, '\n');
    }
    output_free(out);
}

static void report_missing(const char *name, const struct output_result *result, uint64_t total)
{
    uint64_t written = result->reached.events;
    if (written == total)
        print_note("cannot write %s: %s; it has all %s events, but lacks names and final totals",
                   name, g_strerror(result->error), format_count(total).text);
    else
        print_note("cannot write %s: %s; it has the first %s events, and the last %s are missing",
                   name, g_strerror(result->error), format_count(written).text,
                   format_count(total - written).text);
}

/* Returns whether the file is whole. Once the program runs, no failure may stop this early. */
static bool record(struct recording *recording)
{
    struct input *input = recording->input;
    g_autoptr(GError) error = NULL;
    bool emptied = output_file_empty(&recording->file, &error);
    input->source->is_only_stored = true;
    recording->writer = trace_writer_open(recording->file.fd, input->trace);
    recording->stream = stream_new(input->trace, NULL);
    recording->flushed_us = g_get_monotonic_time();
    struct tally *tally = tally_new(recording->stream);
    recording->digest = digest_maker_new(tally);

    uint64_t total = record_events(recording);
    trace_writer_add_digest(recording->writer, digest_maker_finish(recording->digest));
    trace_writer_flush(recording->writer);
    symbols_resolve_all(input->symbols);
    make_jump_maps(input->trace, input->symbols);
    struct output_result result = trace_writer_close(recording->writer);
    input_attend(input);
    if (!given.omits_summary)
        print_summary(recording, tally, &result);
    if (result.error)
        report_missing(recording->file.name, &result, total);
    stream_free(recording->stream);

    output_file_keep(&recording->file, emptied ? &error : NULL);
    if (error)
        print_note("%s", error->message);
    return !error && !result.error;
}

/* A program that cannot run gives the status that a shell would. */
static int status_of_failure(GError **error)
{
    if ((*error)->domain != G_SPAWN_ERROR)
        return STATUS_TROUBLE;
    int status = (*error)->code == G_SPAWN_ERROR_NOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    print_note("%s", (*error)->message);
    g_clear_error(error);
    return status;
}

static bool check_source(const struct arguments *arguments, GError **error)
{
    if (!arguments->program && !input_names_process())
        return fail(error, "name a program to run: tracereader record -- PROGRAM ARG...");
    if (arguments->program && given.duration_ns)
        return fail(error, "--duration needs -p PID; to end a program after a while: "
                           "tracereader record -- timeout 10s PROGRAM");
    return true;
}

static int run_record(const struct arguments *arguments, GError **error)
{
    if (!check_source(arguments, error))
        return STATUS_TROUBLE;
    struct recording recording = {0};
    if (!open_output(&recording.file, arguments->program, error))
        return STATUS_TROUBLE;
    if (recording.file.is_stdout)
        reserve_standard_output();
    input_inspect_at_exit(INSPECT_UNREACHABLE | INSPECT_HOLDERS);
    input_inspect(INSPECT_RSS);
    recording.input = arguments->program ? input_open(arguments, true, error)
                                         : input_open_capture(given.duration_ns, error);
    if (!recording.input) {
        output_file_abandon(&recording.file);
        return status_of_failure(error);
    }

    bool whole = record(&recording);
    int wait_status = arguments->program ? program_source_wait_status(recording.input->source) : 0;
    input_close(recording.input);
    int status = child_imitate_end(wait_status);
    return status == 0 && !whole ? STATUS_TROUBLE : status;
}

const struct command record_command = {
    .name = "record",
    .summary = "Run a program, and write all its allocations to a .trace file",
    .usage = "[--] PROGRAM [ARG...] | -p PID",
    .description =
        "Runs the program and records its whole process tree, without loss and with symbols. "
        "Input, output and signals pass through, and a summary goes to stderr.\n"
        "It exits as the program did; with 126 or 127 if that cannot run; and with 2 if the "
        "program succeeded but the file could not be written.\n"
        "With -p, it raises a running process and its descendants to full mode, or to that of "
        "--mode, records them until --duration is over, Ctrl-C or their end, and puts their modes "
        "back.",
    .groups = {&record_group, &tracing_options, &input_options},
    .examples =
        {
            {"tracereader record -- ./server --port 8080", "Record to server.trace."},
            {"tracereader record -o build.trace -- make -j2", "Record every process of a build."},
            {"tracereader record --mode events -- ./prog", "Leave out the stacks, for speed."},
            {"tracereader record -p 1234 --duration 10s", "Record ten seconds of a service."},
        },
    .operand_starts_program = true,
    .run = run_record,
};
