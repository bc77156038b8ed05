#include <errno.h>
#include <unistd.h>

#include "reader/base/messages.h"
#include "reader/base/output.h"
#include "reader/base/units.h"
#include "reader/commands/command.h"
#include "reader/commands/folders.h"

struct cleaning {
    uint64_t removed, bytes, running, failed;
};

static void remove_if_ended(struct cleaning *cleaning, const struct ring_entry *entry)
{
    if (entry->end == END_RUNNING) {
        cleaning->running++;
    } else if (unlink(entry->path) == 0) {
        cleaning->removed++;
        cleaning->bytes += entry->bytes_on_disk;
    } else if (errno != ENOENT) {
        print_note("cannot remove %s: %s", entry->path, g_strerror(errno));
        cleaning->failed++;
    }
}

static int run_clean(const struct arguments *arguments, GError **error)
{
    struct folders folders;
    if (!folders_open(&folders, arguments, false, error))
        return STATUS_TROUBLE;
    struct cleaning cleaning = {0};
    const GPtrArray *entries = catalog_entries(folders.catalog);
    for (unsigned i = 0; i < entries->len; i++)
        remove_if_ended(&cleaning, g_ptr_array_index(entries, i));
    /* This fails, as it should, for one that still holds anything. */
    for (unsigned i = 0; i < folders.run_folders->len; i++)
        rmdir(g_ptr_array_index(folders.run_folders, i));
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
    .summary = "Remove the rings of ended processes",
    .usage = "[FOLDER...]",
    .description = "Removes the ring files of processes that have ended from the trace folder, or "
                   "from each FOLDER. Rings that a process writes or a recorder reads stay, and so "
                   "does every other file.",
    .examples = {{"tracereader save -o run.trace && tracereader clean",
                  "Keep the newest trace, and free the space."}},
    .run = run_clean,
};
