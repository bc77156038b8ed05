#include "reader/sources/ring/tree_folder.h"

#include "reader/base/containers.h"
#include "reader/inspect/status.h"
#include "reader/sources/ring/pids.h"
#include "ringbuf/system/clock.h"

enum {
    /* Reading this many ended rings takes a few tenths of a second. */
    MOST_READ_WHOLE = 1500,
    NEWEST_OF_A_CROWD = 128,
    LAST_KILLED = 16,
};

/* What a file's name, PID-TIME.ring, says without the file being opened. */
struct named_ring {
    char *name;
    uint64_t pid, wall_ns; /* the time is UINT64_MAX for any other name */
};

struct wanted {
    GHashTable *pids, *ids;
};

static struct named_ring read_name(const char *name)
{
    char *end;
    struct named_ring ring = {g_strdup(name), g_ascii_strtoull(name, &end, 10), UINT64_MAX};
    uint64_t wall_ns = *end == '-' ? g_ascii_strtoull(end + 1, &end, 16) : 0;
    if (wall_ns && g_str_equal(end, RING_SUFFIX))
        ring.wall_ns = wall_ns;
    return ring;
}

static void clear_name(void *ring)
{
    g_free(((struct named_ring *)ring)->name);
}

static GArray *list_newest_first(const char *folder)
{
    GArray *rings = g_array_new(false, false, sizeof(struct named_ring));
    g_array_set_clear_func(rings, clear_name);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (g_str_has_suffix(name, RING_SUFFIX)) {
            struct named_ring ring = read_name(name);
            g_array_append_val(rings, ring);
        }
    }
    array_sort_descending(rings, offsetof(struct named_ring, wall_ns));
    return rings;
}

static void want(GHashTable *numbers, uint64_t number)
{
    g_hash_table_add(numbers, GSIZE_TO_POINTER(number));
}

static bool is_wanted(const struct wanted *wanted, const struct named_ring *ring)
{
    return g_hash_table_contains(wanted->pids, GSIZE_TO_POINTER(ring->pid)) ||
           g_hash_table_contains(wanted->ids,
                                 GSIZE_TO_POINTER(ring_id_for(ring->pid, ring->wall_ns)));
}

static void want_running(const struct wanted *wanted)
{
    g_autoptr(GArray) pids = proc_process_ids();
    for (guint i = 0; i < pids->len; i++)
        want(wanted->pids, (uint64_t)pid_in_own_namespace(g_array_index(pids, int, i)));
}

static void want_last_killed(const struct wanted *wanted, const struct ring_entry *root)
{
    const GArray *killed = root->killed_children;
    for (guint i = 0; killed && i < MIN(killed->len, LAST_KILLED); i++)
        want(wanted->pids, (uint64_t)g_array_index(killed, struct ring_killed_child, i).pid);
}

/* Its parent, and its image before an exec. Both are older, so they are still to come. */
static void want_forebears(const struct wanted *wanted, const struct ring_identity *identity)
{
    want(wanted->ids, identity->forked_from);
    if (!identity->forked_from) {
        want(wanted->pids, (uint64_t)identity->process.pid);
        want(wanted->pids, (uint64_t)identity->parent.pid);
    }
}

void catalog_add_tree_folder(struct catalog *catalog, const char *folder,
                             const struct ring_entry *root)
{
    int64_t listed_wall_ns = (int64_t)ring_clock_ns(CLOCK_REALTIME);
    g_autoptr(GArray) rings = list_newest_first(folder);
    guint younger = 0;
    while (younger < rings->len && g_array_index(rings, struct named_ring, younger).wall_ns >=
                                       (uint64_t)root->identity.start_wall_ns)
        younger++;

    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    const struct wanted wanted = {pids, ids};
    guint newest = rings->len;
    if (rings->len > MOST_READ_WHOLE) {
        newest = younger > MOST_READ_WHOLE ? NEWEST_OF_A_CROWD : younger;
        want_running(&wanted);
        want_last_killed(&wanted, root);
    }
    for (guint i = 0; i < rings->len; i++) {
        const struct named_ring *ring = &g_array_index(rings, struct named_ring, i);
        g_autofree char *path = g_build_filename(folder, ring->name, NULL);
        const struct ring_entry *entry = NULL;
        if (i < newest || is_wanted(&wanted, ring))
            entry = catalog_add_listed(catalog, path, listed_wall_ns);
        else
            catalog_pass_over(catalog, path, i < younger);
        if (entry)
            want_forebears(&wanted, &entry->identity);
    }
}
