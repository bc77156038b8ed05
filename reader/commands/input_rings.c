#include "reader/commands/input_rings.h"

#include <fcntl.h>

#include "reader/base/error.h"
#include "reader/base/messages.h"
#include "reader/base/text.h"
#include "reader/base/units.h"
#include "reader/sources/program/library_path.h"
#include "reader/sources/ring/ring_source.h"

enum { LONGEST_COMMAND_LINE = 60 };

/* Takes over the catalog, whether or not the rings were `found`. */
static struct source *open_if_found(struct trace *trace, struct catalog *catalog, bool found,
                                    const struct ring_source_options *options)
{
    if (found)
        return ring_source_open(trace, catalog, options);
    catalog_free(catalog);
    return NULL;
}

static struct source *open_tree(struct trace *trace, struct catalog *catalog,
                                struct ring_source_options options)
{
    const struct ring_entry *root = options.root;
    if (root && options.follow) {
        g_autofree char *name = catalog_folder_of(root);
        options.watch_folder = trace_keep_string(trace, name);
    }
    return open_if_found(trace, catalog, root != NULL, &options);
}

/* The descriptor stays open, since names may be looked up after the process has ended. */
static const struct ring_entry *find_process(struct trace *trace, struct catalog *catalog, int pid,
                                             GError **error)
{
    const struct ring_entry *entry = catalog_add_process(catalog, pid, error);
    g_autofree char *link = g_strdup_printf("/proc/%d/root", living_thread_of(pid));
    int fd = entry ? open(link, O_PATH | O_CLOEXEC) : -1;
    if (fd >= 0) {
        g_autofree char *root = g_strdup_printf("/proc/self/fd/%d", fd);
        trace->process_root = trace_keep_string(trace, root);
    }
    return entry;
}

struct source *open_window_on_process(struct trace *trace, int pid,
                                      const struct window_options *window, GError **error)
{
    struct catalog *catalog = catalog_new();
    const struct ring_entry *root = find_process(trace, catalog, pid, error);
    struct ring_source_options options = {
        .window = root ? window_new(catalog, root, window, error) : NULL,
        .root_was_chosen = true,
        .follow = true,
        .recorder = true,
    };
    options.root = options.window ? root : NULL;
    return open_tree(trace, catalog, options);
}

struct source *open_rings_of_process(struct trace *trace, int pid, bool follow, GError **error)
{
    struct catalog *catalog = catalog_new();
    struct ring_source_options options = {
        .root = find_process(trace, catalog, pid, error),
        .root_was_chosen = true,
        .follow = follow,
    };
    return open_tree(trace, catalog, options);
}

/* A ring that cannot be read explains an empty catalog better than anything else can. */
static bool fail_for_no_rings(const struct catalog *catalog, const char *folder, GError **error)
{
    const GPtrArray *problems = catalog_problems(catalog);
    if (problems->len)
        return fail(error, "%s", (const char *)g_ptr_array_index(problems, 0));
    return fail(error, "no traces in %s", folder);
}

static bool add_paths(struct catalog *catalog, char *const *paths, const char **last_folder,
                      GError **error)
{
    for (char *const *path = paths; *path; path++) {
        if (g_file_test(*path, G_FILE_TEST_IS_DIR)) {
            *last_folder = *path;
            if (!catalog_add_folder(catalog, *path, error))
                return false;
        } else if (!catalog_add_file(catalog, *path, error)) {
            return false;
        }
    }
    return catalog_entries(catalog)->len || fail_for_no_rings(catalog, paths[0], error);
}

struct source *open_rings_at_paths(struct trace *trace, char *const *paths, bool follow,
                                   GError **error)
{
    struct catalog *catalog = catalog_new();
    const char *folder = NULL;
    bool found = add_paths(catalog, paths, &folder, error);
    struct ring_source_options options = {.follow = follow, .watch_folder = follow ? folder : NULL};
    return open_if_found(trace, catalog, found, &options);
}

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

struct source *open_newest_rings(struct trace *trace, bool follow, GError **error)
{
    struct catalog *catalog = catalog_new();
    const struct ring_entry *root = find_newest_root(catalog, error);
    if (root)
        announce(root);
    return open_tree(trace, catalog, (struct ring_source_options){.root = root, .follow = follow});
}
