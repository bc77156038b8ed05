#include "reader/views/dump.h"

#include <unistd.h>

#include "reader/commands/command.h"
#include "reader/commands/input_program.h"
#include "reader/commands/reading.h"

struct dump_options {
    bool as_json;
    bool with_stacks;
    bool follow;
    int time_base;
};

static struct dump_options given = {.time_base = DUMP_TIME_ELAPSED};

static const char *const time_bases[] = {
    [DUMP_TIME_ELAPSED] = "elapsed",
    [DUMP_TIME_MONOTONIC] = "monotonic",
    [DUMP_TIME_WALL] = "wall",
    NULL,
};

static const struct option_group dump_group = {
    "Options",
    (const struct option_spec[]){
        {"json", 0, NULL, "Print a JSON object for each event", option_json, &given.as_json, NULL},
        {"stacks", 0, NULL, "Print call stacks", option_flag, &given.with_stacks, NULL},
        {"time", 0, "CLOCK", "How to show times", option_choice, &given.time_base, time_bases},
        {"follow", 'f', NULL, "Follow running processes until they end, or Ctrl-C", option_flag,
         &given.follow, NULL},
        {0},
    },
};

static int run_dump(const struct arguments *arguments, GError **error)
{
    struct reading reading;
    if (!reading_open(&reading, arguments, given.follow, error))
        return STATUS_TROUBLE;
    struct input *input = reading.input;
    /* A bar would be mixed into the lines, also where they pass through a pager. */
    input->shows_progress &= lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0 && !isatty(STDOUT_FILENO);

    struct dump dump = {
        .out = standard_output(),
        .stream = reading.stream,
        .symbols = input->symbols,
        .time = (enum dump_time)given.time_base,
        .stacks = given.with_stacks ? stack_printer_new(input->trace, input->symbols) : NULL,
    };
    stream_add_consumer(reading.stream, given.as_json ? dump_as_json : dump_as_text, &dump);
    struct tally *tally = tally_new(reading.stream);
    reading_run(&reading);

    print_gap_notes(tally);
    g_clear_pointer(&dump.stacks, stack_printer_free);
    reading_close(&reading);
    return STATUS_DONE;
}

const struct command dump_command = {
    .name = "dump",
    .summary = "Print every event in time order",
    .usage = INPUT_USAGE,
    .description = "Prints a line for each event: the time, PID/TID, the kind of event and its "
                   "details. Times are seconds since the start, unless --time says "
                   "otherwise.\n" INPUT_DESCRIPTION,
    .groups = {&dump_group, &input_options, &tracing_options, &filter_options},
    .examples =
        {
            {"tracereader dump --stacks --min-size 1M", "See who asked for the large blocks."},
            {"tracereader dump -f --time wall -p 1234", "Follow a running process."},
            {"tracereader dump --json --from -2s prog.trace",
             "The last two seconds, for a script."},
        },
    .run = run_dump,
};
