#include "reader/base/messages.h"
#include "reader/commands/baseline.h"
#include "reader/commands/command.h"
#include "reader/commands/export_options.h"
#include "reader/commands/export_output.h"
#include "reader/commands/help.h"
#include "reader/commands/input_program.h"
#include "reader/commands/reading.h"
#include "reader/commands/signals.h"

enum { FORMAT_COLUMN = 14 };

struct export_request {
    const struct export_format *named_format;
    const char *output_path;
    bool with_arguments;
};

static struct export_request given;

static const struct option_group export_group = {
    "Options",
    (const struct option_spec[]){
        {"format", 0, "FORMAT", "One of the above; by default, what OUT's extension stands for",
         option_format, &given.named_format, NULL},
        {"output", 'o', "OUT", "The file or folder to write ('-' is stdout)", option_text,
         &given.output_path, NULL},
        {"with-arguments", 0, NULL, "Include the programs' arguments, which may hold passwords",
         option_flag, &given.with_arguments, NULL},
        {0},
    },
};

static void print_formats(struct output *out)
{
    print_help_heading(out, "Formats");
    for (const struct export_format *const *format = export_formats; *format; format++) {
        g_autoptr(GString) meaning = g_string_new((*format)->summary);
        const char *const *extensions = (*format)->extensions;
        for (size_t i = 0; i < MOST_EXTENSIONS && extensions[i]; i++)
            g_string_append_printf(meaning, "%s%s", i ? ", " : " (", extensions[i]);
        g_string_append(meaning, extensions[0] ? ")" : "");
        print_definition(out, (*format)->name, FORMAT_COLUMN, meaning->str);
    }
}

/* What stands behind a job. */
struct exporter {
    struct export_job job; /* first, so that its operations can find the rest */
    const struct export_format *format;
    struct export_output output;
    struct reading reading;
    bool finished;
};

static void point_job_at_reading(struct exporter *exporter)
{
    struct export_job *job = &exporter->job;
    const struct input *input = exporter->reading.input;
    job->trace = input->trace;
    job->symbols = input->symbols;
    job->live = input->live;
    job->stream = exporter->reading.stream;
    if (exporter->format->options & EXPORT_TAKES_METRIC)
        job->analysis = analysis_new(job->stream, job->symbols, chosen_analysis_settings());
    job->tally = job->analysis ? job->analysis->tally : tally_new(job->stream);
}

static bool advance(struct export_job *job)
{
    struct exporter *exporter = (struct exporter *)job;
    if (exporter->finished)
        return false;
    exporter->reading.new_stacks = job->new_stacks;
    bool in_vain = job->out && job->out->error;
    if ((!in_vain || exporter->reading.runs_program) && reading_advance(&exporter->reading))
        return true;
    stream_finish(job->stream);
    if (exporter->reading.first_stream)
        reading_end_second(&exporter->reading);
    exporter->finished = true;
    return false;
}

static struct profile *read_chosen_profile(struct export_job *job, GError **error)
{
    struct exporter *exporter = (struct exporter *)job;
    struct profile *profile =
        read_profile(&exporter->reading, job->analysis, job->settings->metric);
    exporter->finished = true;
    if (profile_check_known(profile, error))
        return profile;
    print_gap_notes(job->tally);
    profile_free(profile);
    return NULL;
}

static bool plan_second_reading(struct export_job *job)
{
    return reading_plan_second(&((struct exporter *)job)->reading);
}

static void start_second_reading(struct export_job *job)
{
    struct exporter *exporter = (struct exporter *)job;
    reading_rewind(&exporter->reading);
    job->stream = exporter->reading.stream;
    exporter->finished = false;
}

static bool publish(struct export_job *job, GError **error)
{
    struct exporter *exporter = (struct exporter *)job;
    bool published = export_output_publish(&exporter->output, error);
    job->out = exporter->output.out;
    return published;
}

static bool open_reading(struct exporter *exporter, const struct arguments *arguments,
                         GError **error)
{
    if (export_output_is_stdout(&exporter->output))
        reserve_standard_output();
    if (!arguments->program)
        signals_catch_interrupt();
    input_inspect_at_exit(exporter->format->inspection);
    return reading_open(&exporter->reading, arguments, exporter->job.settings->follow, error);
}

static bool write_export(struct exporter *exporter, GError **error)
{
    struct export_job *job = &exporter->job;
    job->out = exporter->output.out;
    job->folder = exporter->output.is_folder ? &exporter->output.folder : NULL;
    point_job_at_reading(exporter);

    bool written = exporter->format->write(job, error);
    if (written && reading_was_interrupted(&exporter->reading))
        written = fail(error, "interrupted");
    if (written)
        print_gap_notes(job->tally);
    reading_close(&exporter->reading);
    return written;
}

static bool export_as(const struct export_request *options, const struct export_format *format,
                      const struct export_settings *settings, const struct baseline *baseline,
                      const struct arguments *arguments, GError **error)
{
    static const struct export_operations operations = {
        advance, read_chosen_profile, plan_second_reading, start_second_reading, publish};
    struct exporter exporter = {
        .job = {.operations = &operations,
                .settings = settings,
                .path = options->output_path,
                .baseline = baseline->analysis,
                .baseline_profile = baseline->profile},
        .format = format,
    };
    if (!export_output_open(&exporter.output, format, options->output_path, error))
        return false;
    bool is_announced = options->output_path && !export_output_is_stdout(&exporter.output);

    bool opened = open_reading(&exporter, arguments, error);
    if (opened && !options->with_arguments)
        reading_omit_arguments(&exporter.reading);
    if (!opened || !write_export(&exporter, error)) {
        export_output_abandon(&exporter.output);
        return false;
    }
    if (!export_output_keep(&exporter.output, error))
        return false;
    if (is_announced)
        print_note("wrote %s (%s)", options->output_path, format->name);
    return true;
}

static const struct export_format *chosen_format(const struct export_request *options,
                                                 GError **error)
{
    const struct export_format *format = options->named_format;
    if (!format && options->output_path)
        format = export_format_of_path(options->output_path);
    if (!format && options->output_path)
        fail(error,
             "'%s' does not tell the format: give --format, which 'tracereader export "
             "--help' describes",
             options->output_path);
    else if (!format)
        fail(error, "say what to write: tracereader export --format FORMAT -o OUT");
    return format;
}

static bool check_destination(const struct export_request *options,
                              const struct export_format *format,
                              const struct export_settings *settings, GError **error)
{
    if (format->check_destination)
        return format->check_destination(settings, options->output_path != NULL, error);
    return options->output_path || fail(error, "name what to write with -o OUT ('-' is stdout)");
}

static int run_export(const struct arguments *arguments, GError **error)
{
    const struct export_format *format = chosen_format(&given, error);
    const struct export_settings *settings = format ? chosen_export_settings(format, error) : NULL;
    if (!settings || !chosen_filters(error) || !check_destination(&given, format, settings, error))
        return STATUS_TROUBLE;
    if (format->is_available && !format->is_available(error))
        return STATUS_TROUBLE;
    struct baseline baseline = {0};
    const char *baseline_path = settings->baseline_path;
    if (baseline_path && !baseline_read(&baseline, baseline_path, settings->metric, error))
        return STATUS_TROUBLE;
    bool exported = export_as(&given, format, settings, &baseline, arguments, error);
    if (baseline_path)
        baseline_close(&baseline);
    return exported ? STATUS_DONE : STATUS_TROUBLE;
}

const struct command export_command = {
    .name = "export",
    .summary = "Write a picture, or a file for another tool",
    .usage = "-o OUT " INPUT_USAGE,
    .description = "Converts any source. An existing OUT is replaced only if that "
                   "succeeds.\n" INPUT_DESCRIPTION,
    .print_more_help = print_formats,
    .groups =
        {
            &export_group,
            &export_metric_options,
            &export_baseline_options,
            &analysis_options,
            &export_timeline_options,
            &export_follow_options,
            &export_interval_options,
            &export_endpoint_options,
            &input_options,
            &tracing_options,
            &filter_options,
        },
    .examples =
        {
            {"tracereader export -o peak.svg -- ./prog", "Draw the heap at its peak."},
            {"tracereader export -o run.pftrace -- ./prog", "Write a timeline for Perfetto."},
            {"tracereader export --by leaks --baseline old.trace -o diff.svg new.trace",
             "Draw how the leaks changed."},
            {"tracereader export -o heap.pb.gz prog.trace", "Write a profile for pprof."},
            {"tracereader export --format otlp --endpoint http://localhost:4318 -- ./prog",
             "Send spans and metrics while it runs."},
        },
    .run = run_export,
};
