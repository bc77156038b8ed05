#include "reader/base/messages.h"
#include "reader/base/output.h"
#include "reader/base/text.h"
#include "reader/commands/command.h"
#include "reader/commands/input_program.h"
#include "reader/sources/ring/find_process.h"
#include "reader/sources/ring/ring_file.h"
#include "ringbuf/format/mode.h"

enum { KEEP_MODE = -1 };

static int pid;
static bool whole_tree;

static const struct option_group control_options = {
    "Options",
    (const struct option_spec[]){
        {"pid", 'p', "PID", "The running, preloaded process", option_pid, &pid, NULL},
        {"tree", 0, NULL, "Also its running descendants", option_flag, &whole_tree, NULL},
        {0},
    },
};

static bool read_mode(const struct arguments *arguments, int *mode, GError **error)
{
    char *const *words = arguments->operands;
    if (!pid)
        return fail(error, "name the process: tracereader control -p PID [MODE]");
    if (arguments->program || (words[0] && words[1]))
        return fail(error, "give one mode at most: tracereader control -p PID [MODE]");
    *mode = KEEP_MODE;
    const struct option_spec choice = {.target = mode, .choices = mode_names};
    return !words[0] || option_choice(&choice, words[0], error);
}

static void print_modes(const struct ring_entry *entry, enum trace_mode before,
                        enum trace_mode after)
{
    const char *name = path_last_component(entry->argv[0] ? entry->argv[0] : entry->executable);
    g_autofree char *command = text_command_line((char *[]){(char *)name, NULL});
    struct output *out = standard_output();
    output_printf(out, "%s (pid %d): %s", command, entry->identity.process.pid,
                  trace_mode_name(before));
    if (after != before)
        output_printf(out, " -> %s", trace_mode_name(after));
    output_char(out, '\n');
}

static bool control(const struct ring_entry *entry, int mode)
{
    g_autoptr(GError) error = NULL;
    struct ring_file *file = ring_file_open(entry->path, mode != KEEP_MODE, NULL, &error);
    if (!file) {
        print_note("%s", error->message);
        return false;
    }
    struct ring_header *header = file->view.header;
    enum trace_mode before = mode == KEEP_MODE ? ring_mode(header) : ring_set_mode(header, mode);
    print_modes(entry, before, mode == KEEP_MODE ? before : (enum trace_mode)mode);
    ring_file_close(file);
    return true;
}

/* The folder is listed again, for children that were forked before the root had changed. */
static bool control_descendants(struct catalog *catalog, const struct ring_entry *root, int mode)
{
    g_autofree char *folder = catalog_folder_of(root);
    catalog_add_folder(catalog, folder, NULL);
    const GPtrArray *entries = catalog_entries(catalog);
    bool done = true;
    for (guint i = 0; i < entries->len; i++) {
        const struct ring_entry *entry = g_ptr_array_index(entries, i);
        if (entry != root && entry->end == END_RUNNING && ring_entry_descends_from(entry, root))
            done &= control(entry, mode);
    }
    return done;
}

static int run_control(const struct arguments *arguments, GError **error)
{
    int mode = KEEP_MODE;
    if (!read_mode(arguments, &mode, error))
        return STATUS_TROUBLE;
    struct catalog *catalog = catalog_new();
    const struct ring_entry *root = catalog_add_process(catalog, pid, error);
    bool done =
        root && control(root, mode) && (!whole_tree || control_descendants(catalog, root, mode));
    catalog_free(catalog);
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
        "MODE is full (every call, with stacks), events (no stacks), sampled, counters (totals "
        "only) or paused.",
    .groups = {&control_options},
    .examples =
        {
            {"tracereader control -p 1234 sampled", "Turn on sampling."},
            {"tracereader control --tree -p 1234 paused", "Pause a server and its workers."},
        },
    .run = run_control,
};
