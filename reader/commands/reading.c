#include "reader/commands/reading.h"

#include "reader/base/containers.h"
#include "reader/base/messages.h"
#include "reader/base/output.h"
#include "reader/commands/signals.h"
#include "reader/views/gaps.h"

/* Reads the source once more from its start, only for the names that its threads end with. */
static void survey_threads(struct reading *reading)
{
    struct source *source = input_reopen(reading->input);
    if (!source)
        return;
    for (struct event events[STREAM_BATCH]; !source->ended;) {
        source->operations->read(source, events, STREAM_BATCH);
        progress_show(source->bytes_read, source->bytes_in_all);
    }
    progress_end();
    filter_take_survey(reading->filter, source->trace);
    source_close_with_trace(source);
}

static bool counts_from_end(const struct filter_settings *settings)
{
    return settings->from.base == MOMENT_BEFORE_END || settings->to.base == MOMENT_BEFORE_END;
}

/* Takes over the input, also on failure. */
static bool connect_input(struct reading *reading, struct input *input,
                          const struct filter_settings *settings, GError **error)
{
    struct filter *filter = filter_new(settings, input->trace, input->symbols);
    *reading = (struct reading){
        .input = input,
        .filter = filter,
        .stream = stream_new(input->trace, filter),
    };
    struct source *source = input->source;
    if (counts_from_end(settings) && !source->operations->find_end_time(source, &filter->end_ns)) {
        reading_close(reading);
        return fail(error, "a time before the end needs a finished trace, not a pipe or a process "
                           "that is being followed");
    }
    if (filter_wants_survey(filter))
        survey_threads(reading);
    return true;
}

bool reading_open(struct reading *reading, const struct arguments *arguments, bool follow,
                  GError **error)
{
    const struct filter_settings *settings = chosen_filters(error);
    if (!settings)
        return false;
    if (arguments->program && counts_from_end(settings))
        return fail(error,
                    "a time before the end needs a finished trace; record the program first");
    struct input *input = input_open(arguments, follow, error);
    if (!input || !connect_input(reading, input, settings, error))
        return false;
    reading->runs_program = arguments->program != NULL;
    return true;
}

bool reading_open_path(struct reading *reading, const char *path, GError **error)
{
    const struct filter_settings *settings = chosen_filters(error);
    struct input *input = settings ? input_open_path(path, error) : NULL;
    return input && connect_input(reading, input, settings, error);
}

bool reading_was_interrupted(const struct reading *reading)
{
    return signals_interrupted() && !reading->input->live;
}

void reading_omit_arguments(struct reading *reading)
{
    struct trace *trace = reading->input->trace;
    if (!trace->omits_arguments) {
        trace->omits_arguments = true;
        FOR_EACH_POINTER (struct thread, thread, trace->threads)
            trace_name_thread(trace, thread, thread->name);
    }
    if (reading->reuses_seen != trace->reused_processes)
        reading->processes_without_arguments = 0;
    reading->reuses_seen = trace->reused_processes;
    while (reading->processes_without_arguments < trace->processes->len)
        trace_forget_arguments(trace, trace_process(trace, reading->processes_without_arguments++));
}

/* Rings are left out, since a second look at them may find other events. */
bool reading_plan_second(struct reading *reading)
{
    if (!reading->input->source->operations->stop)
        reading->second_source = input_reopen(reading->input);
    return reading->second_source != NULL;
}

void reading_rewind(struct reading *reading)
{
    struct input *input = reading->input;
    input->source->operations->close(input->source);
    input->source = g_steal_pointer(&reading->second_source);
    reading->first_stack_count = input->trace->stacks.count;
    reading->first_stream = reading->stream;
    reading->stream = stream_new(input->trace, reading->filter);
}

void reading_end_second(struct reading *reading)
{
    g_clear_pointer(&reading->input->source, source_close_with_trace);
}

/* The file may have grown meanwhile, or have been written anew. Returns how many events to use. */
static size_t match_first_reading(struct reading *reading, struct event *events, size_t count)
{
    const struct trace *first = reading->input->trace;
    size_t usable = 0;
    for (; usable < MIN(count, reading->events_left); usable++) {
        struct event *event = &events[usable];
        if (event->stack >= reading->first_stack_count || event->thread >= first->threads->len ||
            event->process >= first->processes->len ||
            (event_has_name(event) && event->name_id >= first->names->len))
            break;
        if (reading->new_stacks)
            event->stack = reading->new_stacks[event->stack];
    }
    reading->events_left -= usable;
    struct source *source = reading->input->source;
    source->ended |= usable < count;
    if (source->ended && reading->events_left) {
        reading->input->trace->damaged = true;
        trace_note(reading->input->trace, "the file has changed while it was read");
    }
    return usable;
}

bool reading_advance(struct reading *reading)
{
    struct input *input = reading->input;
    struct source *source = input->source;
    if (source->ended || standard_output()->error || reading_was_interrupted(reading))
        return false;

    struct event events[STREAM_BATCH];
    size_t count = source->operations->read(source, events, STREAM_BATCH);
    if (reading->first_stream)
        count = match_first_reading(reading, events, count);
    else
        reading->events_left += count;
    if (input->trace->omits_arguments)
        reading_omit_arguments(reading);
    stream_feed(reading->stream, events, count);
    /* A short batch means that the source has no more for now, so show what there is. */
    if (source->ended) {
        stream_drain(reading->stream);
    } else if (count < STREAM_BATCH) {
        if (input->live)
            stream_reach(reading->stream, source->reached_ns);
        output_flush(standard_output());
    }
    if (stream_is_past_window(reading->stream) && input->live && !reading->runs_program)
        input_stop(input);
    input_attend(input);
    return true;
}

void reading_run(struct reading *reading)
{
    while (reading_advance(reading))
        continue;
    stream_finish(reading->stream);
}

void print_gap_notes(const struct tally *tally)
{
    g_autoptr(GPtrArray) gaps = describe_gaps_of(tally);
    output_flush(standard_output());
    for (unsigned i = 0; i < gaps->len && !standard_output()->error; i++)
        print_note("%s", (const char *)g_ptr_array_index(gaps, i));
}

void reading_close(struct reading *reading)
{
    output_flush(standard_output());
    g_autofree char *hint = symbols_hint(reading->input->symbols);
    if (hint && !standard_output()->error)
        trace_note(reading->input->trace, "%s", hint);
    g_clear_pointer(&reading->first_stream, stream_free);
    stream_free(reading->stream);
    filter_free(reading->filter);
    input_close(reading->input);
}
