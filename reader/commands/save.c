#include "reader/analyses/digest.h"
#include "reader/base/messages.h"
#include "reader/base/output_file.h"
#include "reader/base/units.h"
#include "reader/commands/command.h"
#include "reader/commands/input_program.h"
#include "reader/commands/reading.h"
#include "reader/commands/signals.h"
#include "reader/exports/excerpt.h"
#include "reader/stream/jump_maps.h"

struct save_options {
    const char *output_path;
    bool with_arguments;
};

static struct save_options given;

static const struct option_group save_group = {
    "Options",
    (const struct option_spec[]){
        {"output", 'o', "FILE", "The file to write ('-' is stdout)", option_text,
         &given.output_path, NULL},
        {"with-arguments", 0, NULL, "Keep the programs' arguments in a filtered file too",
         option_flag, &given.with_arguments, NULL},
        {0},
    },
};

/* A program that we run must be seen to its end, whatever becomes of the file. */
static bool should_go_on(const struct reading *reading, const struct trace_writer *writer)
{
    return reading->runs_program || !(signals_interrupted() || trace_writer_error(writer));
}

static void copy_all(struct reading *reading, struct trace_writer *writer)
{
    struct source *source = reading->input->source;
    struct tally *tally = tally_new(reading->stream);
    struct digest_maker *digest = digest_maker_new(tally);
    while (!source->ended && should_go_on(reading, writer)) {
        struct event events[STREAM_BATCH];
        size_t count = source->operations->read(source, events, STREAM_BATCH);
        trace_writer_add(writer, events, count);
        if (digest_maker_take(digest, events, count))
            stream_feed(reading->stream, events, count);
        input_attend(reading->input);
    }
    stream_finish(reading->stream);
    trace_writer_add_digest(writer, digest_maker_finish(digest));
}

static bool copy_selection(struct reading *reading, struct trace_writer *writer, GError **error)
{
    struct excerpt *excerpt = excerpt_new(reading->stream, writer);
    while (should_go_on(reading, writer) && reading_advance(reading))
        continue;
    stream_finish(reading->stream);
    return excerpt_finish(excerpt, error);
}

static bool is_excerpt(const struct filter *filter)
{
    return filter->selects_blocks || filter->selects_times || filter->settings.processes;
}

static bool write_trace(struct reading *reading, const struct output_file *file,
                        struct output_result *result, GError **error)
{
    struct trace_writer *writer = trace_writer_open(file->fd, reading->input->trace);
    bool copied = true;
    if (is_excerpt(reading->filter))
        copied = copy_selection(reading, writer, error);
    else
        copy_all(reading, writer);

    if (copied && !trace_writer_error(writer) && !signals_interrupted()) {
        symbols_resolve_all(reading->input->symbols);
        make_jump_maps(reading->input->trace, reading->input->symbols);
    }
    if (copied && signals_interrupted())
        copied = fail(error, "interrupted");
    /* What went to a pipe cannot be taken back, so it must not pass for a whole trace. */
    reading->input->trace->damaged |= !copied;
    *result = trace_writer_close(writer);
    return copied && (!result->error ||
                      fail(error, "cannot write %s: %s", file->name, g_strerror(result->error)));
}

static bool save(const struct save_options *options, const struct arguments *arguments,
                 const struct output_file *file, struct output_result *result, GError **error)
{
    if (file->is_stdout)
        reserve_standard_output();
    if (!arguments->program)
        signals_catch_interrupt();
    struct reading reading;
    input_inspect_at_exit(INSPECT_UNREACHABLE | INSPECT_HOLDERS);
    input_inspect(INSPECT_RSS | INSPECT_RSS_NOW);
    if (!reading_open(&reading, arguments, false, error))
        return false;
    if (is_excerpt(reading.filter) && !options->with_arguments)
        reading_omit_arguments(&reading);
    bool written = write_trace(&reading, file, result, error);
    reading_close(&reading);
    return written;
}

static int run_save(const struct arguments *arguments, GError **error)
{
    if (!given.output_path) {
        fail(error, "name the file to write: tracereader save -o FILE");
        return STATUS_TROUBLE;
    }
    const struct filter_settings *filters = chosen_filters(error);
    struct output_file file;
    if (!filters || !excerpt_supports(filters, error) ||
        !output_file_open_replacement(&file, given.output_path, OUTPUT_PRIVATE, error))
        return STATUS_TROUBLE;

    struct output_result result;
    if (!save(&given, arguments, &file, &result, error)) {
        output_file_abandon(&file);
        return STATUS_TROUBLE;
    }
    g_autofree char *name = g_strdup(file.name);
    if (!output_file_keep(&file, error))
        return STATUS_TROUBLE;
    print_note("wrote %s (%s)", name, format_bytes(result.bytes).text);
    return STATUS_DONE;
}

const struct command save_command = {
    .name = "save",
    .summary = "Write any source as a .trace file",
    .usage = "-o FILE " INPUT_USAGE,
    .description = "Writes a compressed .trace that carries its symbols. An existing FILE is "
                   "replaced only if that succeeds, and may be the source itself. Filters make a "
                   "smaller file with the same figures as they give when reading; --from and "
                   "--thread cannot, and are refused.\n" INPUT_DESCRIPTION,
    .groups = {&save_group, &input_options, &tracing_options, &filter_options},
    .examples =
        {
            {"tracereader save -o run.trace", "Keep the newest trace."},
            {"tracereader save -o now.trace -p 1234", "Take a snapshot of a running process."},
            {"tracereader save -o a.trace --debug-dir debug/ a.trace", "Add names to a trace."},
        },
    .run = run_save,
};
