#include "reader/attach/attach.h"
#include "reader/base/messages.h"
#include "reader/base/output.h"
#include "reader/base/units.h"
#include "reader/commands/command.h"
#include "reader/commands/input_program.h"
#include "reader/inspect/status.h"
#include "reader/recorder/library_path.h"

static struct {
    int pid;
} given;

static const struct option_group process_options = {
    "Options",
    (const struct option_spec[]){
        {"pid", 'p', "PID", "The running process", option_pid, &given.pid, NULL},
        {0},
    },
};

static bool check_arguments(const char *command, int pid, const struct arguments *arguments,
                            GError **error)
{
    return (pid && !arguments->program && !arguments->operands[0]) ||
           fail(error, "name the process, and nothing else: tracereader %s -p PID", command);
}

static void print_done(int pid, const char *what, uint64_t pause_ns)
{
    g_autofree char *name = proc_safe_name(pid);
    output_printf(standard_output(), "%s (pid %d): %s, with a pause of at most %s\n", name, pid,
                  what, format_duration(pause_ns).text);
}

/* They are a server's workers, which are likely to be what the user is after. */
static void note_older_children(const GArray *children)
{
    enum { MOST_NAMED = 8 };
    g_autoptr(GString) pids = g_string_new(NULL);
    for (guint i = 0; i < MIN(children->len, MOST_NAMED); i++)
        g_string_append_printf(pids, " %d", g_array_index(children, pid_t, i));
    if (children->len)
        print_note("the children that it already has need an attach of their own:%s%s", pids->str,
                   children->len > MOST_NAMED ? " and more" : "");
}

static int run_attach(const struct arguments *arguments, GError **error)
{
    g_autofree char *library =
        check_arguments("attach", given.pid, arguments, error) ? library_path(error) : NULL;
    struct attach_options options = read_attach_options(library);
    g_autoptr(GArray) children = proc_child_ids(given.pid);
    uint64_t pause_ns;
    if (!library || !attach_process(given.pid, &options, &pause_ns, error))
        return STATUS_TROUBLE;
    print_done(given.pid, "attached", pause_ns);
    output_printf(standard_output(),
                  "See what it allocates from now on with 'tracereader top -p %d' or 'tracereader "
                  "report -p %d'.\n",
                  given.pid, given.pid);
    note_older_children(children);
    return STATUS_DONE;
}

static int run_detach(const struct arguments *arguments, GError **error)
{
    uint64_t pause_ns;
    if (!check_arguments("detach", given.pid, arguments, error) ||
        !detach_process(given.pid, &pause_ns, error))
        return STATUS_TROUBLE;
    print_done(given.pid, "detached", pause_ns);
    return STATUS_DONE;
}

const struct command attach_command = {
    .name = "attach",
    .summary = "Start tracing a running process that was not preloaded",
    .usage = "-p PID",
    .description =
        "Loads libtrace.so into a running process, which is then traced as if it had been "
        "preloaded: every command with -p PID works on it. Its trace starts now, so it has none of "
        "the blocks from before. Libraries that it loads and children that it forks are traced "
        "too.\n"
        "It takes the right to debug the process. What cannot be done safely is refused, and the "
        "process goes on as it was.",
    .groups = {&process_options, &attaching_options},
    .examples =
        {
            {"tracereader attach -p 1234", "Trace every call from now on."},
            {"tracereader attach -p 1234 --mode heap", "Keep only totals, for a slow leak."},
        },
    .run = run_attach,
};

const struct command detach_command = {
    .name = "detach",
    .summary = "Stop tracing a process that was attached to",
    .usage = "-p PID",
    .description = "Ends the trace that 'tracereader attach' started, and restores the process's "
                   "code. Its ring stays in the trace folder, and it can be attached to again. "
                   "Children that it has forked meanwhile are detached one by one.",
    .groups = {&process_options},
    .examples = {{"tracereader detach -p 1234", "Let it run untraced again."}},
    .run = run_detach,
};
