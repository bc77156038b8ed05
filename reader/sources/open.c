#include "reader/sources/open.h"

#include <fcntl.h>
#include <unistd.h>

#include "reader/base/containers.h"
#include "reader/base/error.h"
#include "reader/inspect/namespaces.h"
#include "reader/sources/ocaml/events_file.h"
#include "reader/sources/ocaml/ocaml_source.h"
#include "reader/sources/ring/find_process.h"
#include "reader/sources/ring/inspection.h"
#include "reader/sources/ring/ring_source.h"
#include "reader/tracefile/trace_reader.h"

/* Rings are mapped, so whatever is not a regular file or a folder can only be a .trace. */
static bool names_trace_file(const char *path)
{
    if (g_str_equal(path, "-"))
        return true;
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return is_trace_file(path) || g_str_has_suffix(path, ".trace");
    return g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_DIR);
}

static struct source *open_trace_file(struct trace *trace, const char *path, GError **error)
{
    bool is_stdin = g_str_equal(path, "-");
    const char *name = is_stdin ? "stdin" : path;
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0) {
        fail_to(error, "read", name);
        return NULL;
    }
    if (isatty(fd)) {
        close(fd);
        fail(error, "%s is a terminal, not a .trace file", name);
        return NULL;
    }
    return trace_reader_open(trace, fd, name, error);
}

/* A ring that cannot be read explains an empty catalog better than anything else can. */
bool fail_for_no_rings(const struct catalog *catalog, const char *folder, GError **error)
{
    const GPtrArray *problems = catalog->problems;
    if (problems->len)
        return fail(error, "%s", (const char *)g_ptr_array_index(problems, 0));
    return fail(error, "no traces in %s", folder);
}

static struct source *new_ocaml_source(struct trace *trace, const struct open_options *options)
{
    return ocaml_source_new(trace, &(struct ocaml_source_options){
                                       .follow = options->follow,
                                       .never_sleeps = options->never_sleeps,
                                       .numbering = options->ocaml_numbering,
                                   });
}

/* Takes over both. `rings` may be NULL, and `ocaml` may have no files. */
static struct source *combine(struct source *rings, struct source *ocaml)
{
    if (!ocaml_source_has_files(ocaml)) {
        ocaml->operations->close(ocaml);
        return rings;
    }
    ocaml_source_merge_with(ocaml, rings);
    return ocaml;
}

static struct ring_source_options ring_options(const struct open_options *options)
{
    return (struct ring_source_options){.follow = options->follow,
                                        .never_sleeps = options->never_sleeps};
}

static bool add_path(struct catalog *catalog, struct source *ocaml, const char *path,
                     GError **error)
{
    if (is_events_file(path))
        return ocaml_source_add_file(ocaml, path, 0, error);
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return catalog_add_file(catalog, path, error) != NULL;
    ocaml_source_add_folder(ocaml, path);
    return catalog_add_folder(catalog, path, error);
}

static bool has_running_process(struct catalog *catalog)
{
    const GPtrArray *entries = catalog_entries(catalog);
    FOR_EACH_POINTER (const struct ring_entry, entry, entries)
        if (entry->end == END_RUNNING)
            return true;
    return false;
}

static bool has_ring_from_the_future(struct catalog *catalog)
{
    const GPtrArray *entries = catalog_entries(catalog);
    uint64_t now_ns = (uint64_t)g_get_monotonic_time() * 1000;
    FOR_EACH_POINTER (const struct ring_entry, entry, entries)
        if (entry->identity.start_ns > now_ns)
            return true;
    return false;
}

static struct source *open_rings(struct trace *trace, char *const *paths,
                                 const struct open_options *options, GError **error)
{
    struct catalog *catalog = catalog_new();
    struct source *ocaml = new_ocaml_source(trace, options);
    struct ring_source_options reading = ring_options(options);
    bool found = true;
    for (char *const *path = paths; found && *path; path++) {
        found = add_path(catalog, ocaml, *path, error);
        if (g_file_test(*path, G_FILE_TEST_IS_DIR))
            reading.watch_folder = *path;
    }
    reading.await_child = options->keeps_watching && reading.watch_folder &&
                          !ocaml_source_has_files(ocaml) && !has_ring_from_the_future(catalog);
    if (found && (catalog_entries(catalog)->len || reading.await_child)) {
        /* Rings from before a reboot may have times that following would wait days for. */
        reading.follow &= reading.await_child || has_running_process(catalog);
        return combine(ring_source_open(trace, catalog, &reading), ocaml);
    }
    if (found && !ocaml_source_has_files(ocaml))
        found = trace->notes->len ? fail(error, "%s", (const char *)trace->notes->pdata[0])
                                  : fail_for_no_rings(catalog, paths[0], error);
    catalog_free(catalog);
    if (found)
        return ocaml;
    ocaml->operations->close(ocaml);
    return NULL;
}

struct source *source_open_paths(struct trace *trace, char *const *paths,
                                 const struct open_options *options, GError **error)
{
    for (char *const *path = paths; *path; path++) {
        if (!names_trace_file(*path))
            continue;
        if (!paths[1])
            return open_trace_file(trace, *path, error);
        fail(error, "a .trace file is read alone: give %s without other paths", *path);
        return NULL;
    }
    return open_rings(trace, paths, options, error);
}

struct source *source_open_tree(struct trace *trace, struct catalog *catalog,
                                const struct ring_entry *root, const struct open_options *options)
{
    struct ring_source_options reading = ring_options(options);
    reading.root = root;
    reading.watch_folder = root->folder;
    return ring_source_open(trace, catalog, &reading);
}

static struct source *open_rings_of_process(struct trace *trace, int pid,
                                            const struct open_options *options, GError **error)
{
    struct catalog *catalog = catalog_new();
    struct ring_source_options reading = ring_options(options);
    reading.root = catalog_add_process(catalog, pid, error);
    reading.root_was_chosen = true;
    reading.inspector = options->inspector;
    if (reading.root) {
        reading.watch_folder = reading.root->folder;
        return ring_source_open(trace, catalog, &reading);
    }
    if (reading.inspector)
        reading.inspector->free(reading.inspector);
    catalog_free(catalog);
    return NULL;
}

struct source *source_open_process(struct trace *trace, int pid, const struct open_options *options,
                                   GError **error)
{
    g_autofree char *events_path = events_file_of_process(pid);
    if (!events_path)
        return open_rings_of_process(trace, pid, options, error);

    struct source *ocaml = new_ocaml_source(trace, options);
    g_autoptr(GError) problem = NULL;
    bool opened = ocaml_source_add_file(ocaml, events_path, pid, &problem);
    struct source *source = combine(open_rings_of_process(trace, pid, options, NULL), ocaml);
    if (!source)
        fail(error, "%s", problem->message);
    else if (!opened)
        trace_note(trace, "%s", problem->message);
    return source;
}

struct source *source_open_self(struct trace *trace, const struct open_options *options,
                                GError **error)
{
    struct catalog *catalog = catalog_new();
    g_autofree char *path = find_ring_of_process(proc_own_id(), error);
    struct ring_source_options reading = ring_options(options);
    reading.takes_own_ring = true;
    if (path && catalog_add_file(catalog, path, error))
        return ring_source_open(trace, catalog, &reading);
    catalog_free(catalog);
    return NULL;
}
