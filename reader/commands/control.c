#include "reader/recorder/control.h"
#include "reader/base/messages.h"
#include "reader/base/output.h"
#include "reader/base/text.h"
#include "reader/commands/command.h"
#include "reader/commands/input_program.h"

struct control_options {
    int pid;
    bool whole_tree;
};

static struct control_options given;

static const struct option_group control_group = {
    "Options",
    (const struct option_spec[]){
        {"pid", 'p', "PID", "The running, preloaded process", option_pid, &given.pid, NULL},
        {"tree", 0, NULL, "Also its running descendants", option_flag, &given.whole_tree, NULL},
        {0},
    },
};

static bool read_mode(const struct arguments *arguments, int *mode, GError **error)
{
    char *const *words = arguments->operands;
    if (!given.pid)
        return fail(error, "name the process: tracereader control -p PID [MODE]");
    if (arguments->program || (words[0] && words[1]))
        return fail(error, "give one mode at most: tracereader control -p PID [MODE]");
    *mode = KEEP_MODE;
    return !words[0] || parse_choice(mode_names, words[0], mode, error);
}

static void print_change(const struct mode_change *change)
{
    if (change->error) {
        print_note("%s", change->error->message);
        return;
    }
    const struct ring_entry *entry = change->entry;
    const char *name = path_last_component(entry->argv[0] ? entry->argv[0] : entry->executable);
    g_autofree char *command = text_command_line((char *[]){(char *)name, NULL});
    struct output *out = standard_output();
    output_printf(out, "%s (pid %d): %s", command, entry->identity.process.pid,
                  trace_mode_name(change->before));
    if (change->after != change->before)
        output_printf(out, " -> %s", trace_mode_name(change->after));
    output_char(out, '\n');
}

static int run_control(const struct arguments *arguments, GError **error)
{
    int mode = KEEP_MODE;
    if (!read_mode(arguments, &mode, error))
        return STATUS_TROUBLE;
    bool done = control_modes(given.pid, given.whole_tree, mode, print_change, error);
    return done ? STATUS_DONE : STATUS_TROUBLE;
}

const struct command control_command = {
    .name = "control",
    .summary = "Show or change a running process's mode",
    .usage = "-p PID [MODE]",
    .description =
        "Sets the mode of a running, preloaded process, and prints it before and after. Without "
        "MODE, prints the present one. Each thread follows at its next call, and children that are "
        "forked later inherit it.\n"
        "MODE is full (every call, with stacks), events (no stacks), heap (totals by stack), "
        "sampled, counters (totals only) or paused.",
    .groups = {&control_group},
    .examples =
        {
            {"tracereader control -p 1234 sampled", "Turn on sampling."},
            {"tracereader control --tree -p 1234 paused", "Pause a server and its workers."},
        },
    .run = run_control,
};
