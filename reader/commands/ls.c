#include <unistd.h>

#include "reader/base/messages.h"
#include "reader/commands/command.h"
#include "reader/commands/folders.h"
#include "reader/commands/ls_others.h"
#include "reader/commands/ls_vitals.h"
#include "reader/views/ring_list.h"

struct ls_options {
    bool as_json;
};

static struct ls_options given;

static const struct option_group ls_group = {
    "Options",
    (const struct option_spec[]){
        {"json", 0, NULL, "Print JSON, with every process", option_flag, &given.as_json, NULL},
        {0},
    },
};

static int run_ls(const struct arguments *arguments, GError **error)
{
    struct folders folders;
    if (!folders_open(&folders, arguments, true, error))
        return STATUS_TROUBLE;
    const char *chosen_folder = g_getenv("LIBTRACE_DIR");
    if (geteuid() == 0 && !arguments->operands[0] && !(chosen_folder && *chosen_folder))
        add_other_users_rings(folders.catalog, folders.names);
    const GPtrArray *entries = catalog_entries(folders.catalog);
    g_autoptr(GHashTable) vitals = measure_vitals(entries);
    int64_t now_wall_ns = g_get_real_time() * 1000;
    if (given.as_json)
        print_ring_list_json(standard_output(), entries, vitals, now_wall_ns);
    else if (entries->len)
        print_ring_list(standard_output(), entries, vitals, now_wall_ns);
    else
        print_note("no traces in %s", folders.names);
    folders_close(&folders);
    return STATUS_DONE;
}

const struct command ls_command = {
    .name = "ls",
    .summary = "List traces and running traced processes",
    .usage = "[FOLDER...]",
    .description =
        "Prints a line for each process tree in the trace folder, or in each FOLDER, "
        "oldest first. Its other processes follow it while they run, and so do the last that "
        "were killed. Unless a folder is named, root also sees other users' processes.\n"
        "A running process has its present title, its RSS, and its allocations per second and "
        "heap where its mode can know them; '~' marks an estimate.",
    .groups = {&ls_group},
    .examples =
        {
            {"tracereader ls", "See what can be read, and the pids for -p."},
            {"tracereader ls --json /var/tmp/traces", "List another folder, for a script."},
        },
    .run = run_ls,
};
