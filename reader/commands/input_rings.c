#include "reader/commands/input_rings.h"

#include "reader/base/error.h"
#include "reader/base/messages.h"
#include "reader/base/text.h"
#include "reader/base/units.h"
#include "reader/recorder/library_path.h"

enum { LONGEST_COMMAND_LINE = 60 };

/* Not a note of the trace, since `save` would keep that. A source may be opened twice. */
static void announce(const struct ring_entry *root)
{
    static bool announced;
    if (announced)
        return;
    announced = true;
    g_autofree char *whole = text_short_command_line(root->argv);
    g_autofree char *command = text_cut_end(whole, LONGEST_COMMAND_LINE);
    int64_t age_ns = g_get_real_time() * 1000 - root->identity.start_wall_ns;
    print_note("reading the newest trace: %s (pid %d, started %s ago%s)", command,
               root->identity.process.pid, format_duration((uint64_t)MAX(age_ns, 0)).text,
               root->end == END_RUNNING ? ", still running" : "");
}

static void suggest_preloading(GError **error)
{
    g_autofree char *library = library_path(NULL);
    if (!library || !error)
        return;
    g_autoptr(GError) cause = g_steal_pointer(error);
    g_autofree char *word = text_shell_word(library);
    fail(error, "%s; to make one: LD_PRELOAD=%s PROGRAM", cause->message, word);
}

static const struct ring_entry *find_newest_root(struct catalog *catalog, GError **error)
{
    g_autofree char *folder = catalog_default_folder(error);
    if (!folder)
        return NULL;
    if (g_file_test(folder, G_FILE_TEST_EXISTS) && !catalog_add_folder(catalog, folder, error))
        return NULL;
    const struct ring_entry *root = catalog_newest_root(catalog);
    if (!root) {
        fail_for_no_rings(catalog, folder, error);
        suggest_preloading(error);
    }
    return root;
}

struct source *open_newest_rings(struct trace *trace, const struct open_options *options,
                                 GError **error)
{
    struct catalog *catalog = catalog_new();
    const struct ring_entry *root = find_newest_root(catalog, error);
    if (!root) {
        catalog_free(catalog);
        return NULL;
    }
    announce(root);
    return source_open_tree(trace, catalog, root, options);
}
