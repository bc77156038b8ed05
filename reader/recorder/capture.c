#include "reader/recorder/capture.h"

#include <signal.h>
#include <unistd.h>

#include "reader/base/error.h"
#include "reader/sources/ring/image.h"
#include "ringbuf/format/mode.h"
#include "ringbuf/system/heartbeat.h"

/* A child has its ring within a millisecond of the fork, unless the machine is very busy. */
enum { STRAGGLER_POLL_US = 25000, MOST_STRAGGLER_POLLS = 40 };

/* One process's mode, and what to put back. It outlasts the process, for its children's sake. */
struct hold {
    struct hold *next;
    const struct ring_entry *entry;
    struct ring_file *file;             /* NULL once it has ended */
    struct ring_header *_Atomic header; /* NULL when there is nothing more to do there */
    enum trace_mode before;
    uint32_t raised_word; /* 0 if the mode is not ours to put back */
    uint32_t children_before;
};

struct window {
    struct window_options options;
    struct catalog *catalog;
    const struct ring_entry *root;
    uint64_t start_ns, end_ns;
    GHashTable *holds; /* struct ring_entry -> struct hold */
    bool closed;
};

/* A list that a signal handler can walk. */
static struct hold *_Atomic all_holds;

static uint64_t now_ns(void)
{
    return ring_clock_ns(CLOCK_MONOTONIC);
}

static bool check_for_recorder(const struct ring_entry *entry, bool claim, GError **error)
{
    struct ring_file *file = ring_file_open(entry->path, true, NULL, error);
    if (!file)
        return false;
    _Atomic uint64_t *shared = &file->view.header->recorder_heartbeat;
    uint64_t heartbeat = *shared;
    bool is_free = !ring_heartbeat_is_recent(heartbeat) &&
                   (!claim || atomic_compare_exchange_strong(shared, &heartbeat, now_ns()));
    ring_file_close(file);
    return is_free || fail(error,
                           "process %d is already being recorded; 'tracereader save -p' can take "
                           "a snapshot meanwhile",
                           entry->identity.process.pid);
}

struct window *window_new(struct catalog *catalog, const struct ring_entry *root,
                          const struct window_options *options, GError **error)
{
    const GPtrArray *entries = catalog_entries(catalog);
    for (guint i = 0; i < entries->len; i++) {
        const struct ring_entry *entry = g_ptr_array_index(entries, i);
        if (entry->end == END_RUNNING && ring_entry_descends_from(entry, root) &&
            !check_for_recorder(entry, false, error))
            return NULL;
    }
    if (!check_for_recorder(root, true, error))
        return NULL;

    struct window *window = g_new(struct window, 1);
    *window = (struct window){
        .options = *options,
        .catalog = catalog,
        .root = root,
        .start_ns = now_ns(),
        .holds = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    window->end_ns = window->start_ns + options->duration_ns;
    return window;
}

void window_free(struct window *window)
{
    window_close(window);
    g_hash_table_unref(window->holds);
    g_free(window);
}

static bool is_older(const struct window *window, const struct ring_entry *entry)
{
    return entry->identity.start_ns < window->start_ns;
}

bool window_includes(const struct window *window, const struct ring_entry *entry)
{
    return entry->end == END_RUNNING || !is_older(window, entry);
}

bool window_is_over(const struct window *window)
{
    return window->options.duration_ns && now_ns() >= window->end_ns;
}

/* The hold of the process that this one was forked from within the window, or NULL. */
static const struct hold *forker_of(const struct window *window, const struct ring_entry *entry)
{
    return entry->origin == ORIGIN_FORK && !is_older(window, entry)
               ? g_hash_table_lookup(window->holds, entry->parent)
               : NULL;
}

/* Changes nothing in the ring. */
static struct hold *add_hold(struct window *window, const struct ring_entry *entry)
{
    struct hold *hold = g_new0(struct hold, 1);
    hold->entry = entry;
    hold->file = ring_file_open(entry->path, true, NULL, NULL);
    const struct hold *forker = forker_of(window, entry);
    const struct ring_header *checked = hold->file ? &hold->file->view.checked : NULL;
    if (forker && forker->raised_word &&
        (!checked || checked->start_mode == window->options.mode)) {
        hold->before = forker->before;
        hold->raised_word = ring_first_mode_word(window->options.mode);
    }
    if (checked) {
        hold->header = hold->file->view.header;
        hold->children_before = is_older(window, entry) ? checked->children_started : 0;
    }
    hold->next = all_holds;
    all_holds = hold;
    g_hash_table_insert(window->holds, (void *)entry, hold);
    return hold;
}

static void raise_mode(const struct window *window, struct hold *hold)
{
    hold->before = ring_set_mode(hold->header, window->options.mode);
    uint32_t word = hold->header->mode_word;
    hold->raised_word = ring_mode_in(word) == window->options.mode ? word : 0;
}

static void beat_for_all(void)
{
    uint64_t now = now_ns();
    for (const struct hold *hold = all_holds; hold; hold = hold->next)
        if (hold->header)
            hold->header->recorder_heartbeat = now;
}

/* Old blocks are cleared away before the mode goes up, so that writers need not wait for them. */
static void join(struct window *window, struct hold *hold, struct image *image)
{
    uint64_t end_ticket = hold->header->next_ticket;
    do
        beat_for_all();
    while (image_skip_blocks(image, end_ticket));
    raise_mode(window, hold);
    image_join(image);
    if (is_older(window, hold->entry))
        window->end_ns = now_ns() + window->options.duration_ns;
}

void window_admit(struct window *window, struct image *image)
{
    const struct ring_entry *entry = image->entry;
    struct hold *hold = add_hold(window, entry);
    if (!hold->header || hold->raised_word)
        return;
    /* A child that was forked before its parent's mode went up is as good as older. */
    const struct hold *forker = forker_of(window, entry);
    if (is_older(window, entry) || (forker && forker->before == image->process->start_mode))
        join(window, hold, image);
    else if (!forker)
        raise_mode(window, hold);
}

static void drop_file(struct hold *hold)
{
    hold->header = NULL;
    g_clear_pointer(&hold->file, ring_file_close);
}

void window_dismiss(struct window *window, const struct ring_entry *entry)
{
    struct hold *hold = g_hash_table_lookup(window->holds, entry);
    if (hold)
        drop_file(hold);
}

static void release(struct hold *hold)
{
    struct ring_header *header = atomic_exchange(&hold->header, NULL);
    if (!header)
        return;
    if (header->mode_word == hold->raised_word)
        ring_set_mode(header, hold->before);
    header->recorder_heartbeat = 0;
}

void window_close_in_haste(void)
{
    for (struct hold *hold = all_holds; hold; hold = hold->next)
        release(hold);
}

/* Returns whether there were any. */
static bool release_stragglers(struct window *window)
{
    g_autofree char *folder = catalog_folder_of(window->root);
    catalog_add_folder(window->catalog, folder, NULL);
    const GPtrArray *entries = catalog_entries(window->catalog);
    bool any = false;
    for (guint i = 0; i < entries->len; i++) {
        const struct ring_entry *entry = g_ptr_array_index(entries, i);
        if (g_hash_table_contains(window->holds, entry) || !forker_of(window, entry))
            continue;
        struct hold *hold = add_hold(window, entry);
        /* One that was forked after its parent's release never expected a recorder. */
        if (hold->header && hold->header->recorder_heartbeat == 1) {
            any = true;
            release(hold);
        } else {
            hold->raised_word = 0;
            drop_file(hold);
        }
    }
    return any;
}

/* Whether a child that was started by now has no ring so far, but is still there. */
static bool awaits_child(const struct window *window, GArray *children)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    const GPtrArray *entries = catalog_entries(window->catalog);
    for (guint i = 0; i < entries->len; i++) {
        const struct ring_entry *entry = g_ptr_array_index(entries, i);
        g_hash_table_add(listed, GINT_TO_POINTER(entry->identity.process.pid));
    }
    for (guint i = 0; i < children->len; i++) {
        int32_t pid = g_array_index(children, int32_t, i);
        if (pid > 0 && !g_hash_table_contains(listed, GINT_TO_POINTER(pid)) && kill(pid, 0) == 0)
            return true;
    }
    return false;
}

static GArray *recent_children(void)
{
    GArray *pids = g_array_new(false, false, sizeof(int32_t));
    for (const struct hold *hold = all_holds; hold; hold = hold->next) {
        if (!hold->file)
            continue;
        const struct ring_header *header = hold->file->view.header;
        uint32_t started = header->children_started;
        for (uint32_t i = 1; i <= MIN(started - hold->children_before, RING_RECENT_CHILDREN); i++) {
            int32_t pid = header->recent_children[(started - i) % RING_RECENT_CHILDREN];
            g_array_append_val(pids, pid);
        }
    }
    return pids;
}

void window_close(struct window *window)
{
    if (window->closed)
        return;
    window->closed = true;
    /* Without a hold, the root still has the heartbeat by which it was claimed. */
    if (!g_hash_table_contains(window->holds, window->root))
        add_hold(window, window->root);
    window_close_in_haste();

    g_usleep(STRAGGLER_POLL_US);
    g_autoptr(GArray) children = recent_children();
    for (int polls = 0; polls < MOST_STRAGGLER_POLLS &&
                        (release_stragglers(window) || awaits_child(window, children));
         polls++)
        g_usleep(STRAGGLER_POLL_US);
    for (struct hold *hold = atomic_exchange(&all_holds, NULL); hold; hold = hold->next)
        drop_file(hold);
}
