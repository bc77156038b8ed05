#include "reader/views/tasks.h"
#include "reader/commands/command.h"
#include "reader/commands/input_program.h"
#include "reader/commands/reading.h"

struct tasks_options {
    bool as_json;
    uint64_t rows;
};

static struct tasks_options given = {.rows = 100};

static const struct option_group tasks_group = {
    "Options",
    (const struct option_spec[]){
        {"json", 0, NULL, "Print JSON, with every task", option_json, &given.as_json, NULL},
        {"top", 0, "N", "Show this many rows of each list (100); 0 shows all", option_count,
         &given.rows, NULL},
        {0},
    },
};

static int run_tasks(const struct arguments *arguments, GError **error)
{
    struct reading reading;
    if (!reading_open(&reading, arguments, false, error))
        return STATUS_TROUBLE;
    struct tally *tally = tally_new(reading.stream);
    struct tasks *tasks = tasks_new(reading.stream);
    reading_run(&reading);
    tasks_finish(tasks);

    if (given.as_json)
        print_tasks_json(standard_output(), reading.input->trace, tasks);
    else
        print_tasks_text(standard_output(), reading.input->trace, tasks, given.rows);
    print_gap_notes(tally);
    reading_close(&reading);
    return STATUS_DONE;
}

const struct command tasks_command = {
    .name = "tasks",
    .summary = "Show the fibers and promises that a program reports",
    .usage = INPUT_USAGE,
    .description = "Shows the tree of tasks, with the time that each was busy and waiting and the "
                   "memory that it allocated. Those that should have resolved and did not come "
                   "first.\n" INPUT_DESCRIPTION,
    .groups = {&tasks_group, &input_options, &tracing_options, &filter_options},
    .examples =
        {
            {"tracereader tasks -- examples/fibers", "Run a program, and see its tasks."},
            {"tracereader tasks -p 1234", "Find what a stuck server is waiting on."},
        },
    .run = run_tasks,
};
