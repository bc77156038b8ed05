#include "reader/commands/command.h"

#include "reader/commands/suggestion.h"

extern const struct command clean_command, dump_command, ls_command, record_command, save_command,
    stats_command;
extern const struct command check_command, control_command, diff_command, export_command,
    latency_command, query_command, report_command, serve_command, tasks_command, top_command;
extern const struct command attach_command, detach_command;

const struct command *const all_commands[] = {
    &stats_command,
    &report_command,
    &query_command,
    &diff_command,
    &check_command,
    &latency_command,
    &tasks_command,
    &top_command,
    &serve_command,
    &dump_command,
    &record_command,
    &save_command,
    &export_command,
    &attach_command,
    &detach_command,
    &control_command,
    &ls_command,
    &clean_command,
    NULL,
};

static bool is_program(const char *name)
{
    g_autofree char *path = g_find_program_in_path(name);
    return path != NULL;
}

const struct command *command_named(const char *name, GError **error)
{
    struct suggestion suggestion = {.typed = name};
    for (const struct command *const *command = all_commands; *command; command++) {
        if (g_str_equal((*command)->name, name))
            return *command;
        suggestion_consider(&suggestion, (*command)->name);
    }
    if (suggestion.best)
        fail(error, "unknown command '%s'; did you mean '%s'?", name, suggestion.best);
    else if (is_program(name))
        fail(error, "'%s' is not a command; to trace it: tracereader stats -- %s", name, name);
    else if (g_file_test(name, G_FILE_TEST_EXISTS))
        fail(error, "'%s' is not a command; to read it: tracereader stats %s", name, name);
    else
        fail(error, "unknown command '%s'; 'tracereader --help' lists them", name);
    return NULL;
}
