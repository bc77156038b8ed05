#include "reader/sources/ring/ring_intake.h"

#include <unistd.h>

#include "reader/base/units.h"
#include "reader/sources/ring/lineage.h"
#include "ringbuf/system/clock.h"

enum {
    /* Listing a crowded folder then takes about a tenth of a follower's time. */
    PAUSE_PER_LISTED_FILE_NS = 10000,
    /* With more rings than this to open, the ended ones do not go along with the live ones. */
    MOST_OPENED_TOGETHER = 256,
    ENTRIES_PER_FORGETTING = 128,
};

void ring_intake_note_problem(struct ring_intake *intake, const char *problem)
{
    intake->source->trace->damaged = true;
    trace_note(intake->source->trace, "%s", problem);
}

void ring_intake_be_done_with(struct ring_intake *intake, struct ring_entry *entry,
                              bool is_childless)
{
    if (entry != intake->options->root)
        entry->needed_until_ns =
            is_childless ? 1 : ring_clock_ns(CLOCK_MONOTONIC) + LINEAGE_LONGEST_LOAD_NS;
}

/* Reading its own ring would give the reader no end of events. */
static bool is_readers_own(const struct ring_entry *entry)
{
    return entry->end == END_RUNNING &&
           pids_are_equal(scoped_pid_of(&entry->identity.process), pid_seen_here(getpid()));
}

static bool follows_folder(const struct ring_intake *intake)
{
    return intake->folder && intake->options->follow;
}

static void list_folder_if_due(struct ring_intake *intake, bool is_urgent)
{
    uint64_t now = ring_clock_ns(CLOCK_MONOTONIC);
    uint64_t pause_ns =
        (uint64_t)g_hash_table_size(intake->catalog->paths) * PAUSE_PER_LISTED_FILE_NS;
    if (!follows_folder(intake) ||
        (!is_urgent && now - intake->listed_ns < MIN(pause_ns, SECOND_NS)))
        return;
    catalog_add_folder(intake->catalog, intake->folder, NULL);
    intake->listed_ns = now;
}

/* A supervisor keeps entries of its own. */
void ring_intake_forget_old(struct ring_intake *intake)
{
    if (!follows_folder(intake) || intake->options->supervisor ||
        !g_queue_is_empty(&intake->unopened) ||
        intake->entries_seen < intake->entries_kept + ENTRIES_PER_FORGETTING)
        return;
    catalog_forget(intake->catalog, ring_clock_ns(CLOCK_MONOTONIC));
    intake->entries_seen = intake->entries_kept = catalog_entries(intake->catalog)->len;
}

/* Live rings are opened at once, and so are all that stand before them in the queue. That must be
 * only their forebears, if a server has left thousands. */
static void put_live_rings_first(struct ring_intake *intake)
{
    g_autoptr(GHashTable) forebears = g_hash_table_new(NULL, NULL);
    GQueue first = G_QUEUE_INIT;
    for (GList *link = intake->unopened.tail, *before; link; link = before) {
        before = link->prev;
        const struct ring_entry *entry = link->data;
        if (entry->end != END_RUNNING && !g_hash_table_contains(forebears, entry))
            continue;
        g_hash_table_add(forebears, entry->parent);
        g_queue_unlink(&intake->unopened, link);
        g_queue_push_head_link(&first, link);
    }
    while (!g_queue_is_empty(&first))
        g_queue_push_head_link(&intake->unopened, g_queue_pop_tail_link(&first));
}

bool ring_intake_take_new(struct ring_intake *intake, bool is_urgent)
{
    guint seen_before = intake->entries_seen;
    list_folder_if_due(intake, is_urgent);
    const GPtrArray *entries = catalog_entries(intake->catalog);
    for (; intake->entries_seen < entries->len; intake->entries_seen++) {
        struct ring_entry *entry = g_ptr_array_index(entries, intake->entries_seen);
        if (intake->options->root && !ring_entry_descends_from(entry, intake->options->root)) {
            ring_intake_be_done_with(intake, entry, true);
            continue;
        }
        if (intake->options->supervisor &&
            !intake->options->supervisor->includes(intake->options->supervisor, entry))
            continue;
        if (is_readers_own(entry) && !intake->options->takes_own_ring) {
            expected_children_note_entry(intake->children, entry);
            continue;
        }
        g_queue_push_tail(&intake->unopened, entry);
        intake->unopened_live += entry->end == END_RUNNING;
        if (!intake->options->follow)
            intake->source->bytes_in_all += entry->bytes_on_disk;
    }

    if (intake->unopened_live && intake->unopened.length > MOST_OPENED_TOGETHER)
        put_live_rings_first(intake);

    /* With a root, a ring that cannot be read shows as a missing child if it belongs to the tree.
     */
    const GPtrArray *problems = intake->catalog->problems;
    for (; !intake->options->root && intake->problems_seen < problems->len; intake->problems_seen++)
        ring_intake_note_problem(intake, g_ptr_array_index(problems, intake->problems_seen));
    return intake->entries_seen != seen_before;
}

void ring_intake_note_latecomers(struct ring_intake *intake)
{
    /* In this order, one that ends meanwhile is either excused or listed. */
    if (expected_children_excuse_loading(intake->children, intake->listed_ns) && intake->folder)
        catalog_add_folder(intake->catalog, intake->folder, NULL);
    const GPtrArray *entries = catalog_entries(intake->catalog);
    for (guint i = intake->entries_seen; i < entries->len; i++)
        expected_children_note_entry(intake->children, g_ptr_array_index(entries, i));
}

void ring_intake_clear(struct ring_intake *intake)
{
    g_queue_clear(&intake->unopened);
    catalog_free(intake->catalog);
    g_free(intake->folder);
}
