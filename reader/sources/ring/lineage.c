#include "reader/sources/ring/lineage.h"

#include "reader/base/containers.h"
#include "reader/sources/ring/pids.h"

_Static_assert(sizeof(struct ring_process_key) == 2 * sizeof(uint64_t),
               "it is hashed as two words");

struct lineage {
    GHashTable *by_image;     /* identity.id -> entry */
    GHashTable *by_process;   /* struct ring_process_key -> its latest entry */
    GHashTable *by_child_pid; /* pid -> the latest entry that started such a child */
};

struct lineage *lineage_new(struct owner *owner)
{
    struct lineage *lineage = owned_new(owner, struct lineage);
    lineage->by_image = owned_table(owner, g_int64_hash, g_int64_equal, NULL, NULL);
    lineage->by_process = owned_table(owner, hash_two_words, same_two_words, NULL, NULL);
    lineage->by_child_pid = own(owner, pid_table_new(NULL), (GDestroyNotify)g_hash_table_unref);
    return lineage;
}

static struct ring_entry *find_predecessor(struct lineage *lineage, const struct ring_entry *entry)
{
    struct ring_entry *earlier = g_hash_table_lookup(lineage->by_process, &entry->identity.process);
    return earlier && earlier->end != END_EXIT && earlier->end != END_DETACHED ? earlier : NULL;
}

/* An orphan has another parent by now, but the one that started it remembers its pid. */
static struct ring_entry *find_starter(struct lineage *lineage, const struct ring_entry *entry)
{
    const struct ring_process_key *process = &entry->identity.process;
    struct ring_entry *starter =
        g_hash_table_lookup(lineage->by_child_pid, pid_key(scoped_pid_of(process)));
    bool plausible = starter && starter->identity.process.pid_namespace == process->pid_namespace &&
                     entry->identity.start_ns - starter->last_seen_ns + LINEAGE_LONGEST_LOAD_NS <
                         2 * LINEAGE_LONGEST_LOAD_NS;
    return plausible ? starter : NULL;
}

static void find_parent(struct lineage *lineage, struct ring_entry *entry)
{
    const struct ring_identity *identity = &entry->identity;
    if (identity->forked_from) {
        entry->origin = ORIGIN_FORK;
        entry->parent = g_hash_table_lookup(lineage->by_image, &identity->forked_from);
    } else if ((entry->parent = find_predecessor(lineage, entry))) {
        entry->origin = ORIGIN_EXEC;
        if (entry->parent->end == END_UNKNOWN)
            entry->parent->end = END_EXEC;
        entry->parent->has_successor = true;
    } else {
        entry->origin = ORIGIN_START;
        entry->parent = g_hash_table_lookup(lineage->by_process, &identity->parent);
        if (!entry->parent)
            entry->parent = find_starter(lineage, entry);
    }
}

void lineage_forget(struct lineage *lineage, GHRFunc is_unneeded, void *context)
{
    g_hash_table_foreach_remove(lineage->by_image, is_unneeded, context);
    g_hash_table_foreach_remove(lineage->by_process, is_unneeded, context);
    g_hash_table_foreach_remove(lineage->by_child_pid, is_unneeded, context);
}

void lineage_link(struct lineage *lineage, struct ring_entry *entry)
{
    find_parent(lineage, entry);
    g_hash_table_replace(lineage->by_image, &entry->identity.id, entry);
    g_hash_table_replace(lineage->by_process, &entry->identity.process, entry);
    for (size_t i = 0; i < RING_RECENT_CHILDREN; i++)
        if (entry->recent_children[i])
            g_hash_table_insert(
                lineage->by_child_pid,
                pid_key(pid_seen_by(&entry->identity.process, entry->recent_children[i])), entry);
}
