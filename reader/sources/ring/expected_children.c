#include "reader/sources/ring/expected_children.h"

#include <sys/wait.h>

#include "reader/sources/untraceable.h"
#include "ringbuf/system/clock.h"

enum { LONGEST_LOAD_NS = 2000000000, ANY_PID = -1 };

struct ending {
    int wait_status;
    uint64_t time_ns;
};

struct expected_children {
    struct trace *trace;
    GArray *expected;       /* struct expected_child: those that have not turned up */
    GHashTable *unexpected; /* pid -> parent: children that turned up with nobody expecting */
    GArray *renumbered;     /* uint32_t: the parent of each such child in another pid namespace */
    GHashTable *latest_by_pid; /* pid -> struct process */
    GHashTable *endings;       /* pid -> struct ending, for a process that is still being read */
};

struct expected_children *expected_children_new(struct trace *trace)
{
    struct expected_children *children = g_new(struct expected_children, 1);
    children->trace = trace;
    children->expected = g_array_new(false, false, sizeof(struct expected_child));
    children->unexpected = pid_table_new(NULL);
    children->renumbered = g_array_new(false, false, sizeof(uint32_t));
    children->latest_by_pid = pid_table_new(NULL);
    children->endings = pid_table_new(g_free);
    return children;
}

void expected_children_free(struct expected_children *children)
{
    g_hash_table_unref(children->endings);
    g_hash_table_unref(children->latest_by_pid);
    g_hash_table_unref(children->unexpected);
    g_array_unref(children->renumbered);
    g_array_unref(children->expected);
    g_free(children);
}

static struct expected_child *expected_at(const struct expected_children *children, guint index)
{
    return &g_array_index(children->expected, struct expected_child, index);
}

/* Removes the latest expectation of `pid`, by any parent if that is NO_ID. */
static bool fulfil(struct expected_children *children, uint32_t parent, struct scoped_pid pid)
{
    for (guint i = children->expected->len; i-- > 0;) {
        const struct expected_child *child = expected_at(children, i);
        if ((pids_are_equal(child->pid, pid) || (pid.pid == ANY_PID && !child->program)) &&
            (parent == NO_ID || child->parent == parent)) {
            g_array_remove_index(children->expected, i);
            return true;
        }
    }
    return false;
}

void expected_children_expect(struct expected_children *children,
                              const struct expected_child *child)
{
    if (child->pid.pid && g_hash_table_remove(children->unexpected, pid_key(child->pid)))
        return;
    struct expected_child kept = *child;
    kept.program = trace_keep_string(children->trace, child->program);
    g_array_append_val(children->expected, kept);
}

void expected_children_cancel(struct expected_children *children, uint32_t parent,
                              struct scoped_pid pid)
{
    fulfil(children, parent, pid);
}

static void note_arrival(struct expected_children *children, struct scoped_pid pid, uint32_t parent)
{
    if (!fulfil(children, NO_ID, pid))
        g_hash_table_insert(children->unexpected, pid_key(pid), GUINT_TO_POINTER(parent));
}

void expected_children_note_image(struct expected_children *children, struct process *process,
                                  struct scoped_pid pid)
{
    g_hash_table_insert(children->latest_by_pid, pid_key(pid), process);
    /* A parent in another pid namespace has no pid in the child's. */
    if (process->origin == ORIGIN_FORK && process->ppid == 0 && process->parent != NO_ID)
        g_array_append_val(children->renumbered, process->parent);
    else if (process->origin != ORIGIN_EXEC)
        note_arrival(children, pid, process->parent);
    else if (process->parent != NO_ID)
        fulfil(children, process->parent, pid);
}

void expected_children_note_pid(struct expected_children *children, struct scoped_pid pid)
{
    note_arrival(children, pid, NO_ID);
}

static void apply_ending(struct process *process, const struct ending *ending)
{
    if (process->end == END_EXEC || ending->time_ns < process->start_ns)
        return;
    /* Pids repeat, so an old exit is not overruled by what happened much later. */
    if (process->end == END_EXIT && ending->time_ns > process->end_ns + LONGEST_LOAD_NS)
        return;
    bool killed = WIFSIGNALED(ending->wait_status);
    process->end = killed ? END_SIGNAL : END_EXIT;
    process->exit_status =
        killed ? WTERMSIG(ending->wait_status) : WEXITSTATUS(ending->wait_status);
}

static void note_ending(struct expected_children *children, struct scoped_pid pid,
                        struct ending ending)
{
    struct process *process = g_hash_table_lookup(children->latest_by_pid, pid_key(pid));
    if (process && process->end != END_RUNNING)
        apply_ending(process, &ending);
    g_hash_table_insert(children->endings, pid_key(pid), g_memdup2(&ending, sizeof ending));
}

void expected_children_note_end(struct expected_children *children, struct process *process,
                                const struct ring_entry *entry, bool drops_preload)
{
    struct scoped_pid pid = scoped_pid_of(&entry->identity.process);
    const struct ending *ending = g_hash_table_lookup(children->endings, pid_key(pid));
    if (ending)
        apply_ending(process, ending);
    if (process->end == END_EXEC && !entry->has_successor) {
        struct expected_child successor = {process->id, pid, process->exec_target, drops_preload,
                                           process->end_ns};
        g_array_append_val(children->expected, successor);
    }
}

void expected_children_read_killed(struct expected_children *children, const struct ring_view *view,
                                   ring_ref *newest)
{
    /* An entry that is in the list must be seen filled in. */
    ring_ref first = atomic_load_explicit(&view->header->killed_children, memory_order_acquire);
    const struct ring_killed_child *child;
    size_t most = (view->checked.first_tables_size + view->further.size) / sizeof *child;
    for (ring_ref entry = first;
         entry != *newest && most-- > 0 && (child = ring_view_entry(view, entry, sizeof *child));
         entry = child->next)
        note_ending(children, pid_seen_by(&view->checked.identity.process, child->pid),
                    (struct ending){W_EXITCODE(0, child->signal & 0x7f),
                                    ring_view_time(view, child->time_ns)});
    *newest = first;
}

void expected_children_note_wait_status(struct expected_children *children, struct scoped_pid pid,
                                        int wait_status)
{
    note_ending(children, pid, (struct ending){wait_status, ring_clock_ns(CLOCK_MONOTONIC)});
}

static bool may_be_loading(const struct expected_child *child)
{
    return !child->drops_preload &&
           ring_clock_ns(CLOCK_MONOTONIC) - child->time_ns < LONGEST_LOAD_NS &&
           pid_may_exist(child->pid);
}

/* A child whose pid its parent did not learn, or that sees another pid in its own namespace, is
 * matched by its parent alone. */
static void match_by_parent(struct expected_children *children)
{
    GHashTableIter unexpected;
    void *parent;
    g_hash_table_iter_init(&unexpected, children->unexpected);
    while (children->expected->len && g_hash_table_iter_next(&unexpected, NULL, &parent))
        if (GPOINTER_TO_UINT(parent) != NO_ID &&
            fulfil(children, GPOINTER_TO_UINT(parent), (struct scoped_pid){0}))
            g_hash_table_iter_remove(&unexpected);
    for (guint i = children->renumbered->len; i-- > 0;)
        if (fulfil(children, g_array_index(children->renumbered, uint32_t, i),
                   (struct scoped_pid){.pid = ANY_PID}))
            g_array_remove_index_fast(children->renumbered, i);
}

bool expected_children_may_still_come(struct expected_children *children)
{
    match_by_parent(children);
    for (guint i = 0; i < children->expected->len; i++)
        if (may_be_loading(expected_at(children, i)))
            return true;
    return false;
}

static const char *known_reason(const struct expected_child *child)
{
    if (child->drops_preload)
        return "it was started with an environment that has no LD_PRELOAD of libtrace.so";
    return child->program ? untraceable_reason(child->program) : NULL;
}

void expected_children_report_untraced(struct expected_children *children, bool saw_every_ring)
{
    match_by_parent(children);
    for (guint i = 0; i < children->expected->len; i++) {
        const struct expected_child *child = expected_at(children, i);
        struct untraced_program program = {child->pid.pid, child->parent, child->program,
                                           known_reason(child)};
        if (!program.reason && saw_every_ring && !(child->pid.pid && may_be_loading(child)))
            program.reason = "it could not write to the trace folder, or its ring has been removed";
        if (program.reason)
            g_array_append_val(children->trace->untraced, program);
    }
    g_array_set_size(children->expected, 0);
}
