#include "reader/recorder/control.h"

#include "reader/base/containers.h"
#include "reader/sources/ring/find_process.h"
#include "reader/sources/ring/ring_file.h"
#include "ringbuf/system/heartbeat.h"

static bool control(const struct ring_entry *entry, int mode, mode_change_visitor *visit)
{
    g_autoptr(GError) error = NULL;
    struct ring_file *file = ring_file_open(entry->path, mode != KEEP_MODE, NULL, &error);
    struct mode_change change = {.entry = entry, .error = error};
    if (file && mode == KEEP_MODE) {
        change.before = change.after =
            ring_mode_in_effect(file->view.header, ring_file_writer_now(file));
    } else if (file) {
        ring_end_lease_if_lapsed(file->view.header, ring_file_writer_now(file));
        change.after = (enum trace_mode)mode;
        change.before = ring_set_mode(file->view.header, change.after);
    }
    ring_file_close(file);
    visit(&change);
    return !error;
}

/* The folder is listed again, for children that were forked before the root had changed. */
static bool control_descendants(struct catalog *catalog, const struct ring_entry *root, int mode,
                                mode_change_visitor *visit)
{
    catalog_add_folder(catalog, root->folder, NULL);
    const GPtrArray *entries = catalog_entries(catalog);
    bool done = true;
    FOR_EACH_POINTER (const struct ring_entry, entry, entries)
        if (entry != root && entry->end == END_RUNNING && ring_entry_descends_from(entry, root))
            done &= control(entry, mode, visit);
    return done;
}

bool control_modes(int pid, bool whole_tree, int mode, mode_change_visitor *visit, GError **error)
{
    struct catalog *catalog = catalog_new();
    const struct ring_entry *root = catalog_add_process(catalog, pid, error);
    bool done = root && control(root, mode, visit) &&
                (!whole_tree || control_descendants(catalog, root, mode, visit));
    catalog_free(catalog);
    return done;
}
