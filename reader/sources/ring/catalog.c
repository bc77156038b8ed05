#include "reader/sources/ring/catalog.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader/base/containers.h"
#include "reader/base/error.h"
#include "reader/base/order.h"
#include "reader/sources/ring/lineage.h"
#include "reader/sources/ring/ring_file.h"
#include "ringbuf/system/clock.h"
#include "ringbuf/system/heartbeat.h"
#include "ringbuf/system/procfs.h"

/* A writer publishes its ring within a millisecond, unless it is stopped or killed first. */
enum { PUBLISHING_SECONDS = 5 };
enum { MOST_KILLED_CHILDREN = 64 };

static void free_entry(void *data)
{
    struct ring_entry *entry = data;
    g_free(entry->path);
    g_free(entry->folder);
    g_free(entry->executable);
    g_strfreev(entry->argv);
    g_clear_pointer(&entry->killed_children, g_array_unref);
    g_free(entry);
}

struct catalog *catalog_new(void)
{
    struct owner *owner = owner_new();
    struct catalog *catalog = owned_new(owner, struct catalog);
    catalog->owner = owner;
    catalog->entries = owned_pointers(owner, free_entry);
    catalog->paths = owned_table(owner, g_str_hash, g_str_equal, g_free, NULL);
    catalog->by_image = owned_table(owner, g_int64_hash, g_int64_equal, NULL, NULL);
    catalog->lineage = lineage_new(owner);
    catalog->problems = owned_pointers(owner, g_free);
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (catalog)
        owner_free(catalog->owner);
}

static char **read_arguments(const struct ring_file *file)
{
    size_t length;
    const char *bytes = ring_view_text(&file->view, file->view.checked.arguments, &length);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    for (size_t at = 0; at < length;) {
        g_autofree char *argument = g_strndup(bytes + at, strnlen(bytes + at, length - at));
        g_strv_builder_add(arguments, argument);
        at += strlen(argument) + 1;
    }
    return g_strv_builder_end(arguments);
}

static GArray *read_killed_children(const struct ring_view *view)
{
    GArray *list = NULL;
    const struct ring_killed_child *child;
    for (ring_ref entry = view->header->killed_children;
         (!list || list->len < MOST_KILLED_CHILDREN) &&
         (child = ring_view_entry(view, entry, sizeof *child));
         entry = child->next) {
        struct ring_killed_child copy = *child;
        copy.time_ns = ring_view_time(view, copy.time_ns);
        list = list ? list : g_array_new(false, false, sizeof copy);
        g_array_append_val(list, copy);
    }
    return list;
}

static void remember_path(struct catalog *catalog, const char *path)
{
    g_hash_table_insert(catalog->paths, g_strdup(path), GUINT_TO_POINTER(catalog->listings));
}

static struct ring_entry *add_entry(struct catalog *catalog, const struct ring_file *file)
{
    const struct ring_header *header = &file->view.checked;
    remember_path(catalog, file->path);
    /* The same ring may be named twice, or have been copied. */
    struct ring_entry *entry = g_hash_table_lookup(catalog->by_image, &header->identity.id);
    if (entry)
        return entry;

    entry = g_new(struct ring_entry, 1);
    *entry = (struct ring_entry){
        .path = g_strdup(file->path),
        .folder = g_path_get_dirname(file->path),
        .identity = ring_file_identity(file),
        .executable = ring_file_text(file, header->executable),
        .argv = read_arguments(file),
        .mode = file->live ? ring_mode_in_effect(header, ring_file_writer_now(file))
                           : ring_mode(header),
        .end = file->live ? END_RUNNING : process_end_in_header(header),
        .is_undecided = file->is_undecided,
        .exit_status = header->exit_status,
        .process = NO_ID,
        .had_parent_ring = header->identity.forked_from || header->relative_removed,
        .killed_children = read_killed_children(&file->view),
        .is_removed_at_end = header->is_removed_at_end,
        .allocations = ring_view_sum_totals(&file->view).allocations,
        .bytes_on_disk = file->bytes_on_disk,
        .last_seen_ns = header->end ? ring_view_time(&file->view, header->end_ns)
                                    : ring_clock_ns(CLOCK_MONOTONIC),
    };
    for (size_t i = 0; i < RING_RECENT_CHILDREN; i++)
        entry->recent_children[i] = header->recent_children[i];
    g_ptr_array_add(catalog->entries, entry);
    g_hash_table_insert(catalog->by_image, &entry->identity.id, entry);
    return entry;
}

struct ring_entry *catalog_add_file(struct catalog *catalog, const char *path, GError **error)
{
    struct ring_file *file = ring_file_open(path, false, NULL, error);
    struct ring_entry *entry = file ? add_entry(catalog, file) : NULL;
    ring_file_close(file);
    return entry;
}

static bool may_yet_be_published(const struct stat *status)
{
    return time(NULL) - status->st_mtime < PUBLISHING_SECONDS;
}

struct ring_entry *catalog_add_listed(struct catalog *catalog, const char *path,
                                      int64_t listed_wall_ns)
{
    g_autoptr(GError) error = NULL;
    bool unfinished;
    struct stat status;
    struct ring_entry *entry = NULL;
    struct ring_file *file = ring_file_open(path, false, &unfinished, &error);
    catalog->has_folder = true;
    if (file) {
        /* The listing may have missed the parent of a process that started during it. */
        int64_t started = file->view.checked.identity.start_wall_ns;
        if (started < listed_wall_ns || started > (int64_t)ring_clock_ns(CLOCK_REALTIME))
            entry = add_entry(catalog, file);
        ring_file_close(file);
    } else if (lstat(path, &status) == 0 && !(unfinished && may_yet_be_published(&status))) {
        g_ptr_array_add(catalog->problems, g_strdup(error->message));
        remember_path(catalog, path);
    }
    return entry;
}

void catalog_pass_over(struct catalog *catalog, const char *path, bool may_be_missed)
{
    remember_path(catalog, path);
    catalog->passed_over += may_be_missed;
}

bool catalog_add_folder(struct catalog *catalog, const char *folder, GError **error)
{
    int64_t now = (int64_t)ring_clock_ns(CLOCK_REALTIME);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    if (!listing)
        return fail_to(error, "read the folder", folder);

    catalog->has_folder = true;
    catalog->listings++;
    for (const char *name; (name = g_dir_read_name(listing));) {
        if (!g_str_has_suffix(name, RING_SUFFIX))
            continue;
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (g_hash_table_contains(catalog->paths, path))
            remember_path(catalog, path);
        else
            catalog_add_listed(catalog, path, now);
    }
    return true;
}

static gboolean is_unlisted(G_GNUC_UNUSED void *path, void *listing, void *last_listing)
{
    return listing != last_listing;
}

static gboolean is_unneeded(G_GNUC_UNUSED void *key, void *value, void *now_ns)
{
    const struct ring_entry *entry = value;
    return entry->needed_until_ns && entry->needed_until_ns <= *(const uint64_t *)now_ns;
}

void catalog_forget(struct catalog *catalog, uint64_t now_ns)
{
    g_hash_table_foreach_remove(catalog->paths, is_unlisted, GUINT_TO_POINTER(catalog->listings));
    catalog_entries(catalog);
    g_hash_table_foreach_remove(catalog->by_image, is_unneeded, &now_ns);
    lineage_forget(catalog->lineage, is_unneeded, &now_ns);

    GPtrArray *entries = catalog->entries;
    g_autoptr(GPtrArray) unneeded = g_ptr_array_new_with_free_func(free_entry);
    guint kept = 0;
    for (guint i = 0; i < entries->len; i++) {
        struct ring_entry *entry = g_steal_pointer(&entries->pdata[i]);
        /* A parent comes earlier, so its own parent is one that stays. */
        if (entry->parent && is_unneeded(NULL, entry->parent, &now_ns))
            entry->parent = entry->parent->parent;
        if (is_unneeded(NULL, entry, &now_ns))
            g_ptr_array_add(unneeded, entry);
        else
            entries->pdata[kept++] = entry;
    }
    entries->len = catalog->linked = kept;
}

static int compare_start(const void *left, const void *right)
{
    const struct ring_entry *a = *(struct ring_entry *const *)left;
    const struct ring_entry *b = *(struct ring_entry *const *)right;
    return larger_first(b->identity.start_ns, a->identity.start_ns);
}

const GPtrArray *catalog_entries(struct catalog *catalog)
{
    GPtrArray *entries = catalog->entries;
    if (catalog->linked < entries->len)
        qsort(entries->pdata + catalog->linked, entries->len - catalog->linked,
              sizeof *entries->pdata, compare_start);
    for (; catalog->linked < entries->len; catalog->linked++)
        lineage_link(catalog->lineage, g_ptr_array_index(entries, catalog->linked));
    return entries;
}

static bool is_tracereader(const struct ring_entry *entry)
{
    return g_str_has_suffix(entry->executable, "/tracereader");
}

struct ring_entry *catalog_newest_root(struct catalog *catalog)
{
    const GPtrArray *entries = catalog_entries(catalog);
    struct ring_entry *newest = NULL;
    FOR_EACH_POINTER (struct ring_entry, entry, entries) {
        /* Only wall time compares across reboots. */
        if (!entry->parent && !is_tracereader(entry) &&
            (!newest || entry->identity.start_wall_ns > newest->identity.start_wall_ns))
            newest = entry;
    }
    return newest;
}

char *catalog_default_name(uid_t user)
{
    return g_strdup_printf("libtrace-%u", (unsigned)user);
}

char *catalog_default_folder(GError **error)
{
    const char *chosen = g_getenv("LIBTRACE_DIR");
    if (chosen && *chosen)
        return g_strdup(chosen);

    const char *temporary = g_getenv("TMPDIR");
    g_autofree char *name = catalog_default_name(procfs_outer_user());
    g_autofree char *folder =
        g_build_filename(temporary && *temporary ? temporary : "/tmp", name, NULL);
    struct stat status;
    if (lstat(folder, &status) == 0 && (S_ISLNK(status.st_mode) || status.st_uid != geteuid())) {
        fail(error, "the trace folder %s %s; remove it, or choose another with LIBTRACE_DIR",
             folder, S_ISLNK(status.st_mode) ? "is a symbolic link" : "belongs to another user");
        return NULL;
    }
    return g_steal_pointer(&folder);
}
