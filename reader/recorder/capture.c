#include "reader/recorder/capture.h"

#include "reader/base/containers.h"
#include "reader/base/error.h"
#include "reader/sources/ring/find_process.h"
#include "reader/sources/ring/join.h"
#include "reader/sources/ring/ring_source.h"
#include "ringbuf/system/clock.h"
#include "ringbuf/system/heartbeat.h"

/* A child has its ring within a millisecond of the fork, unless the machine is very busy. */
enum { STRAGGLER_POLL_US = 25000, MOST_STRAGGLER_POLLS = 40 };

/* One process's mode, and what to put back. It outlasts the process, for its children's sake. */
struct hold {
    struct hold *next;
    const struct ring_entry *entry;
    struct ring_file *file;             /* NULL once it has ended */
    struct ring_header *_Atomic header; /* NULL when there is nothing more to do there */
    uint64_t lease;                     /* see heartbeat.h; 0 if the mode is not ours to put back */
    uint32_t children_before;
};

struct capture {
    struct ring_supervisor supervisor;
    struct capture_options options;
    struct catalog *catalog;
    const struct ring_entry *root;
    uint64_t start_ns, end_ns;
    GHashTable *holds; /* struct ring_entry -> struct hold */
    bool finished;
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
    uint64_t now = ring_file_writer_now(file);
    /* What a killed recorder left raised is not the mode to go back to. */
    ring_end_lease_if_lapsed(file->view.header, now);
    bool is_free = !ring_heartbeat_is_recent(heartbeat, now) &&
                   (!claim || atomic_compare_exchange_strong(shared, &heartbeat, now));
    ring_file_close(file);
    return is_free || fail(error,
                           "process %d is already being recorded; 'tracereader save -p' can take "
                           "a snapshot meanwhile",
                           entry->identity.process.pid);
}

/* Becomes the root's recorder, unless one of the tree has another. */
static bool claim_tree(struct catalog *catalog, const struct ring_entry *root, GError **error)
{
    const GPtrArray *entries = catalog_entries(catalog);
    FOR_EACH_POINTER (const struct ring_entry, entry, entries)
        if (entry->end == END_RUNNING && ring_entry_descends_from(entry, root) &&
            !check_for_recorder(entry, false, error))
            return false;
    return check_for_recorder(root, true, error);
}

static bool is_older(const struct capture *capture, const struct ring_entry *entry)
{
    return entry->identity.start_ns < capture->start_ns;
}

static bool includes(const struct ring_supervisor *supervisor, const struct ring_entry *entry)
{
    const struct capture *capture = (const struct capture *)supervisor;
    return entry->end == END_RUNNING || !is_older(capture, entry);
}

/* The hold of the process that this one was forked from within the capture, or NULL. */
static const struct hold *forker_of(const struct capture *capture, const struct ring_entry *entry)
{
    return entry->origin == ORIGIN_FORK && !is_older(capture, entry)
               ? g_hash_table_lookup(capture->holds, entry->parent)
               : NULL;
}

/* Leaves the mode as it is. */
static struct hold *add_hold(struct capture *capture, const struct ring_entry *entry)
{
    struct hold *hold = g_new0(struct hold, 1);
    hold->entry = entry;
    hold->file = ring_file_open(entry->path, true, NULL, NULL);
    const struct hold *forker = forker_of(capture, entry);
    const struct ring_header *checked = hold->file ? &hold->file->view.checked : NULL;
    if (forker && forker->lease && (!checked || checked->start_mode == capture->options.mode))
        hold->lease = ring_lease(ring_first_mode_word(capture->options.mode),
                                 ring_lease_mode_before(forker->lease));
    if (checked) {
        hold->header = hold->file->view.header;
        hold->children_before = is_older(capture, entry) ? checked->children_started : 0;
    }
    hold->next = all_holds;
    all_holds = hold;
    g_hash_table_insert(capture->holds, (void *)entry, hold);
    return hold;
}

static void raise_mode(const struct capture *capture, struct hold *hold)
{
    g_assert(hold->header); /* a released process would keep the mode for good */
    /* Without a heartbeat, the lease would lapse at once. */
    ring_file_beat(hold->file);
    hold->lease = ring_lease_mode(hold->header, capture->options.mode);
}

static void beat_for_all(void)
{
    for (const struct hold *hold = all_holds; hold; hold = hold->next)
        if (hold->header)
            ring_file_beat(hold->file);
}

/* Writers take a recorder that was stopped or starved for dead. Any other change stands. */
static void renew_lapsed_leases(const struct capture *capture)
{
    for (struct hold *hold = all_holds; hold; hold = hold->next)
        if (hold->header && hold->lease && !hold->header->mode_lease &&
            hold->header->mode_word == ring_mode_word_for(ring_lease_word(hold->lease),
                                                          ring_lease_mode_before(hold->lease)))
            raise_mode(capture, hold);
}

static bool goes_on(struct ring_supervisor *supervisor)
{
    const struct capture *capture = (const struct capture *)supervisor;
    renew_lapsed_leases(capture);
    return !capture->options.duration_ns || now_ns() < capture->end_ns;
}

/* Old blocks are cleared away before the mode goes up, so that writers need not wait for them. */
static void join(struct capture *capture, struct hold *hold, struct ring_reader *reader)
{
    uint64_t end_ticket = hold->header->next_ticket;
    do
        beat_for_all();
    while (join_skip_blocks(reader, end_ticket));
    raise_mode(capture, hold);
    join_now(reader);
    if (is_older(capture, hold->entry))
        capture->end_ns = now_ns() + capture->options.duration_ns;
}

/* Raises the mode, and joins a process that is older than the capture. */
static void admit(struct ring_supervisor *supervisor, struct ring_reader *reader)
{
    struct capture *capture = (struct capture *)supervisor;
    const struct ring_entry *entry = reader->entry;
    struct hold *hold = add_hold(capture, entry);
    if (!hold->header || hold->lease)
        return;
    /* A child that was forked before its parent's mode went up is as good as older. */
    const struct hold *forker = forker_of(capture, entry);
    if (is_older(capture, entry) ||
        (forker && forker->lease &&
         ring_lease_mode_before(forker->lease) == reader->process->start_mode))
        join(capture, hold, reader);
    else if (!forker)
        raise_mode(capture, hold);
}

static void drop_file(struct hold *hold)
{
    hold->header = NULL;
    g_clear_pointer(&hold->file, ring_file_close);
}

static void dismiss(struct ring_supervisor *supervisor, const struct ring_entry *entry)
{
    const struct capture *capture = (const struct capture *)supervisor;
    struct hold *hold = g_hash_table_lookup(capture->holds, entry);
    if (hold)
        drop_file(hold);
}

static void release(struct hold *hold)
{
    struct ring_header *header = atomic_exchange(&hold->header, NULL);
    if (!header)
        return;
    /* The child of a release that wrote version 1 has not inherited its lease. */
    if (hold->lease)
        header->mode_lease = hold->lease;
    ring_end_lease(header);
    header->recorder_heartbeat = 0;
}

void capture_end_in_haste(void)
{
    for (struct hold *hold = all_holds; hold; hold = hold->next)
        release(hold);
}

/* Returns whether there were any. */
static bool release_stragglers(struct capture *capture)
{
    catalog_add_folder(capture->catalog, capture->root->folder, NULL);
    const GPtrArray *entries = catalog_entries(capture->catalog);
    bool any = false;
    FOR_EACH_POINTER (const struct ring_entry, entry, entries) {
        if (g_hash_table_contains(capture->holds, entry) || !forker_of(capture, entry))
            continue;
        struct hold *hold = add_hold(capture, entry);
        /* One that was forked after its parent's release never expected a recorder. */
        if (hold->header && hold->header->recorder_heartbeat == RING_RECORDER_EXPECTED) {
            any = true;
            release(hold);
        } else {
            hold->lease = 0;
            drop_file(hold);
        }
    }
    return any;
}

/* Whether a child that was started by now has no ring so far, but is still there. */
static bool awaits_child(const struct capture *capture, GArray *children)
{
    g_autoptr(GHashTable) listed = pid_table_new(NULL);
    const GPtrArray *entries = catalog_entries(capture->catalog);
    FOR_EACH_POINTER (const struct ring_entry, entry, entries)
        g_hash_table_add(listed, pid_key(scoped_pid_of(&entry->identity.process)));
    for (guint i = 0; i < children->len; i++) {
        struct scoped_pid child = g_array_index(children, struct scoped_pid, i);
        if (child.pid > 0 && !g_hash_table_contains(listed, pid_key(child)) && pid_may_exist(child))
            return true;
    }
    return false;
}

static GArray *recent_children(void)
{
    GArray *pids = g_array_new(false, false, sizeof(struct scoped_pid));
    for (const struct hold *hold = all_holds; hold; hold = hold->next) {
        if (!hold->file)
            continue;
        const struct ring_header *header = hold->file->view.header;
        uint32_t started = header->children_started;
        for (uint32_t i = 1; i <= MIN(started - hold->children_before, RING_RECENT_CHILDREN); i++) {
            int32_t pid = header->recent_children[(started - i) % RING_RECENT_CHILDREN];
            struct scoped_pid child = pid_seen_by(&header->identity.process, pid);
            g_array_append_val(pids, child);
        }
    }
    return pids;
}

static void finish(struct ring_supervisor *supervisor)
{
    struct capture *capture = (struct capture *)supervisor;
    if (capture->finished)
        return;
    capture->finished = true;
    /* Without a hold, the root still has the heartbeat by which it was claimed. */
    if (!g_hash_table_contains(capture->holds, capture->root))
        add_hold(capture, capture->root);
    capture_end_in_haste();

    g_usleep(STRAGGLER_POLL_US);
    g_autoptr(GArray) children = recent_children();
    for (int polls = 0; polls < MOST_STRAGGLER_POLLS &&
                        (release_stragglers(capture) || awaits_child(capture, children));
         polls++)
        g_usleep(STRAGGLER_POLL_US);
    for (struct hold *hold = atomic_exchange(&all_holds, NULL); hold; hold = hold->next)
        drop_file(hold);
}

static void free_capture(struct ring_supervisor *supervisor)
{
    struct capture *capture = (struct capture *)supervisor;
    finish(supervisor);
    g_hash_table_unref(capture->holds);
    g_free(capture);
}

struct source *capture_open(struct trace *trace, int pid, const struct capture_options *options,
                            GError **error)
{
    struct catalog *catalog = catalog_new();
    const struct ring_entry *root = catalog_add_process(catalog, pid, error);
    if (!root || !claim_tree(catalog, root, error)) {
        catalog_free(catalog);
        return NULL;
    }
    struct capture *capture = g_new(struct capture, 1);
    *capture = (struct capture){
        .supervisor = {includes, admit, dismiss, goes_on, finish, free_capture},
        .options = *options,
        .catalog = catalog,
        .root = root,
        .start_ns = now_ns(),
        .holds = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    capture->end_ns = capture->start_ns + options->duration_ns;

    struct ring_source_options reading = {
        .root = root,
        .root_was_chosen = true,
        .follow = true,
        .watch_folder = root->folder,
        .recorder = true,
        .supervisor = &capture->supervisor,
    };
    return ring_source_open(trace, catalog, &reading);
}
