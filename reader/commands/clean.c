#include <errno.h>
#include <unistd.h>

#include "reader/base/containers.h"
#include "reader/base/messages.h"
#include "reader/base/output.h"
#include "reader/base/units.h"
#include "reader/commands/command.h"
#include "reader/commands/folders.h"
#include "reader/recorder/run_folder.h"
#include "ringbuf/system/procfs.h"

struct cleaning {
    GHashTable *running_roots;
    uint64_t removed, bytes, running, failed;
};

static bool runs_on_untraced(const struct ring_entry *entry)
{
    if (entry->end != END_EXEC || entry->has_successor)
        return false;
    const struct ring_header header = {.identity = entry->identity};
    struct procfs procfs;
    struct procfs_process process;
    procfs_init(&procfs);
    int32_t pid = procfs_find(&procfs, &header);
    return pid > 0 && procfs_read(&procfs, pid, &process) && !process.has_ended;
}

/* A tree that still runs is read later as a whole, and would be incomplete without any member. */
static GHashTable *find_running_roots(const GPtrArray *entries)
{
    GHashTable *roots = g_hash_table_new(NULL, NULL);
    FOR_EACH_POINTER (const struct ring_entry, entry, entries)
        if (entry->end == END_RUNNING || entry->is_undecided || runs_on_untraced(entry))
            g_hash_table_add(roots, (void *)ring_entry_root(entry));
    return roots;
}

static void remove_if_ended(struct cleaning *cleaning, const struct ring_entry *entry)
{
    if (g_hash_table_contains(cleaning->running_roots, ring_entry_root(entry))) {
        cleaning->running++;
    } else if (unlink(entry->path) == 0) {
        cleaning->removed++;
        cleaning->bytes += entry->bytes_on_disk;
    } else if (errno != ENOENT) {
        print_note("cannot remove %s: %s", entry->path, g_strerror(errno));
        cleaning->failed++;
    }
}

/* A sweep that finds none starts afresh. */
static void remove_sweep_state(const char *folder)
{
    g_autofree char *path = g_strdup_printf("%s/" RING_SWEEP_PREFIX "%u", folder, geteuid());
    unlink(path);
}

static int run_clean(const struct arguments *arguments, GError **error)
{
    struct folders folders;
    if (!folders_open(&folders, arguments, false, error))
        return STATUS_TROUBLE;
    const GPtrArray *entries = catalog_entries(folders.catalog);
    g_autoptr(GHashTable) running_roots = find_running_roots(entries);
    struct cleaning cleaning = {.running_roots = running_roots};
    for (unsigned i = 0; i < entries->len; i++)
        remove_if_ended(&cleaning, g_ptr_array_index(entries, i));
    if (!arguments->operands[0])
        remove_sweep_state(folders.names);
    for (char *const *folder = arguments->operands; *folder; folder++)
        remove_sweep_state(*folder);
    for (unsigned i = 0; i < folders.run_folders->len; i++)
        run_folder_remove_if_empty(g_ptr_array_index(folders.run_folders, i));
    folders_close(&folders);

    struct output *out = standard_output();
    output_printf(out, "Removed %s ring%s (%s)", format_count(cleaning.removed).text,
                  plural(cleaning.removed), format_bytes(cleaning.bytes).text);
    if (cleaning.running)
        output_printf(out, ", and left %s in use", format_count(cleaning.running).text);
    output_text(out, ".\n");
    return cleaning.failed ? STATUS_TROUBLE : STATUS_DONE;
}

const struct command clean_command = {
    .name = "clean",
    .summary = "Remove the rings of ended process trees",
    .usage = "[FOLDER...]",
    .description =
        "Removes the ring files of process trees that have ended from the trace folder, or "
        "from each FOLDER. A tree stays whole while one of its processes runs or a "
        "recorder reads it, and every other file stays too.",
    .examples = {{"tracereader save -o run.trace && tracereader clean",
                  "Keep the newest trace, and free the space."}},
    .run = run_clean,
};
