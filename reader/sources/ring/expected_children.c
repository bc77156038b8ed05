#include "reader/sources/ring/expected_children.h"

#include <sys/wait.h>
#include <unistd.h>

#include "reader/base/text.h"
#include "reader/base/units.h"
#include "reader/inspect/namespaces.h"
#include "reader/sources/untraceable.h"
#include "ringbuf/system/clock.h"
#include "ringbuf/system/procfs.h"

enum {
    LONGEST_LOAD_NS = 2000000000,
    /* If more are missing, those that have ended for all we know are only counted. */
    MOST_NAMED = 3,
    FEWEST_BETWEEN_TIDYINGS = 1024,
};

struct ending {
    int wait_status;
    uint64_t time_ns;
    uint64_t waiter_start_ns; /* 0 if the reader itself waited */
};

struct arrival {
    uint32_t parent;
    uint64_t start_ns;
};

/* A child in another pid namespace than its parent's, so that the two know it by different pids. */
struct renumbered {
    uint32_t parent;
    const char *command, *executable; /* NULL for a copy of the parent */
};

/* A reader that runs for weeks reuses the ids of ended processes, so an id alone names none. */
struct image {
    uint32_t id;
    uint64_t start_ns;
};

struct expected_children {
    struct trace *trace;
    enum ring_supply supply;
    GArray *expected;          /* struct expected_child: those that have not turned up */
    GHashTable *unexpected;    /* pid -> struct arrival, of a child that nobody was expecting */
    GArray *renumbered;        /* struct renumbered: those that are yet to be matched */
    GHashTable *latest_by_pid; /* pid -> struct image */
    GHashTable *endings;       /* pid -> struct ending, for a process that is still being read */
    int64_t until_tidying;     /* expectations and images */
};

struct expected_children *expected_children_new(struct trace *trace)
{
    struct expected_children *children = g_new(struct expected_children, 1);
    *children = (struct expected_children){
        .trace = trace,
        .expected = g_array_new(false, false, sizeof(struct expected_child)),
        .unexpected = pid_table_new(g_free),
        .renumbered = g_array_new(false, false, sizeof(struct renumbered)),
        .latest_by_pid = pid_table_new(g_free),
        .endings = pid_table_new(g_free),
        .until_tidying = FEWEST_BETWEEN_TIDYINGS,
    };
    return children;
}

void expected_children_set_supply(struct expected_children *children, enum ring_supply supply)
{
    children->supply = supply;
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

static struct process *process_of(const struct expected_children *children,
                                  const struct image *image)
{
    struct process *process = image ? trace_process(children->trace, image->id) : NULL;
    return process && (process->start_ns == image->start_ns || process->joined) ? process : NULL;
}

static struct expected_child *expected_at(const struct expected_children *children, guint index)
{
    return &g_array_index(children->expected, struct expected_child, index);
}

/* Removes the latest expectation of `pid`, by any parent if that is NO_ID. Returns its time plus
 * one, or 0 if there is none. */
static uint64_t fulfil(struct expected_children *children, uint32_t parent, struct scoped_pid pid)
{
    for (guint i = children->expected->len; i-- > 0;) {
        const struct expected_child child = *expected_at(children, i);
        if (pids_are_equal(child.pid, pid) && (parent == NO_ID || child.parent == parent)) {
            g_array_remove_index(children->expected, i);
            return child.time_ns + 1;
        }
    }
    return 0;
}

/* Pids repeat. A ring that is much later than its expectation may be slow to load, or may be the
 * next with that pid, so it stands for both. */
static bool may_be_later_namesake(uint64_t start_ns, uint64_t expected_ns)
{
    return start_ns > expected_ns + LONGEST_LOAD_NS;
}

void expected_children_expect(struct expected_children *children,
                              const struct expected_child *child)
{
    children->until_tidying--;
    const struct arrival *arrival = g_hash_table_lookup(children->unexpected, pid_key(child->pid));
    if (arrival && child->pid.pid) {
        if (!may_be_later_namesake(arrival->start_ns, child->time_ns))
            g_hash_table_remove(children->unexpected, pid_key(child->pid));
        return;
    }
    struct expected_child kept = *child;
    kept.program = trace_keep_string(children->trace, child->program);
    g_array_append_val(children->expected, kept);
}

void expected_children_cancel(struct expected_children *children, uint32_t parent,
                              struct scoped_pid pid)
{
    /* If a ring has fulfilled it, that is the ring of the program that the child tries next. */
    if (!fulfil(children, parent, pid) && pid.pid > 0)
        g_hash_table_insert(children->unexpected, pid_key(pid),
                            g_memdup2(&(struct arrival){.parent = NO_ID}, sizeof(struct arrival)));
}

static void note_arrival(struct expected_children *children, struct scoped_pid pid,
                         struct arrival arrival)
{
    uint64_t expected_ns = fulfil(children, NO_ID, pid);
    if (expected_ns && !may_be_later_namesake(arrival.start_ns, expected_ns))
        return;
    if (expected_ns)
        arrival.parent = NO_ID; /* it is not to be matched by its parent as well */
    g_hash_table_insert(children->unexpected, pid_key(pid), g_memdup2(&arrival, sizeof arrival));
}

void expected_children_note_image(struct expected_children *children, struct process *process,
                                  struct scoped_pid pid)
{
    children->until_tidying--;
    struct image image = {process->id, process->start_ns};
    g_hash_table_insert(children->latest_by_pid, pid_key(pid), g_memdup2(&image, sizeof image));
    struct renumbered renumbered = {.parent = process->parent};
    if (process->origin == ORIGIN_START)
        renumbered = (struct renumbered){process->parent, process->command, process->executable};
    /* A parent in another pid namespace has no pid in the child's. */
    if (process->origin != ORIGIN_EXEC && process->ppid == 0 && process->parent != NO_ID)
        g_array_append_val(children->renumbered, renumbered);
    else if (process->origin != ORIGIN_EXEC)
        note_arrival(children, pid, (struct arrival){process->parent, process->start_ns});
    else if (process->parent != NO_ID)
        fulfil(children, process->parent, pid);
}

void expected_children_note_entry(struct expected_children *children,
                                  const struct ring_entry *entry)
{
    note_arrival(children, scoped_pid_of(&entry->identity.process),
                 (struct arrival){NO_ID, entry->identity.start_ns});
}

/* Returns whether it was that process's. */
static bool apply_ending(struct process *process, const struct ending *ending)
{
    if (process->end == END_EXEC || ending->time_ns < process->start_ns)
        return false;
    /* Pids repeat, so an old exit is not overruled by what happened much later. Nor is it by a
     * waiter that came after it: a new pid namespace may get the number of one just ended. */
    if (process->end == END_EXIT && (ending->time_ns > process->end_ns + LONGEST_LOAD_NS ||
                                     ending->waiter_start_ns > process->end_ns))
        return false;
    bool killed = WIFSIGNALED(ending->wait_status);
    process->end = killed ? END_SIGNAL : END_EXIT;
    process->exit_status =
        killed ? WTERMSIG(ending->wait_status) : WEXITSTATUS(ending->wait_status);
    return true;
}

static void note_ending(struct expected_children *children, struct scoped_pid pid,
                        struct ending ending)
{
    struct process *process =
        process_of(children, g_hash_table_lookup(children->latest_by_pid, pid_key(pid)));
    if (process && process->end != END_RUNNING)
        apply_ending(process, &ending);
    /* That may not have been its last image. */
    g_hash_table_insert(children->endings, pid_key(pid), g_memdup2(&ending, sizeof ending));
}

void expected_children_note_end(struct expected_children *children, struct process *process,
                                const struct ring_entry *entry, bool drops_preload)
{
    struct scoped_pid pid = scoped_pid_of(&entry->identity.process);
    const struct ending *ending = g_hash_table_lookup(children->endings, pid_key(pid));
    if (ending && apply_ending(process, ending))
        g_hash_table_remove(children->endings, pid_key(pid));
    if (process->end == END_EXEC && !entry->has_successor) {
        struct expected_child successor = {
            .parent = process->id,
            .pid = pid,
            .program = process->exec_target,
            .drops_preload = drops_preload,
            .is_removed_at_end = entry->is_removed_at_end,
            .time_ns = process->end_ns,
        };
        g_array_append_val(children->expected, successor);
    }
}

uint64_t expected_children_reaped_ns(const struct expected_children *children,
                                     const struct ring_entry *entry)
{
    const struct ending *ending =
        g_hash_table_lookup(children->endings, pid_key(scoped_pid_of(&entry->identity.process)));
    return ending && ending->time_ns > entry->identity.start_ns ? ending->time_ns : 0;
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
                                    ring_view_time(view, child->time_ns),
                                    view->checked.identity.start_ns});
    *newest = first;
}

void expected_children_note_wait_status(struct expected_children *children, struct scoped_pid pid,
                                        int wait_status)
{
    note_ending(children, pid, (struct ending){wait_status, ring_clock_ns(CLOCK_MONOTONIC), 0});
}

static bool may_be_loading(const struct expected_child *child)
{
    return !child->drops_preload &&
           ring_clock_ns(CLOCK_MONOTONIC) - child->time_ns < LONGEST_LOAD_NS &&
           pid_may_exist(child->pid);
}

static const char *known_reason(const struct expected_child *child)
{
    if (child->drops_preload)
        return "it was started with an environment that has no LD_PRELOAD of libtrace.so";
    return child->program ? untraceable_reason(child->program) : NULL;
}

enum likeness { UNLIKE, SAME_KIND, SAME_NAME };

/* A script has its interpreter's names. */
static enum likeness likeness_of(const struct expected_child *child, const struct renumbered *came)
{
    if (child->parent != came->parent || !child->program != !came->command || known_reason(child))
        return UNLIKE;
    const char *name = child->program ? path_last_component(child->program) : NULL;
    bool has_its_name = name && (g_str_equal(name, came->command) ||
                                 g_str_equal(name, path_last_component(came->executable)));
    return has_its_name ? SAME_NAME : SAME_KIND;
}

static bool fulfil_renumbered(struct expected_children *children, const struct renumbered *came,
                              enum likeness wanted)
{
    for (guint i = children->expected->len; i-- > 0;) {
        if (likeness_of(expected_at(children, i), came) == wanted) {
            g_array_remove_index(children->expected, i);
            return true;
        }
    }
    return false;
}

/* Takes the last expectation without a pid from before the arrival, or else the first after it. So
 * the time of one that is left over tells whether its child was only too late to be read. */
static bool fulfil_without_pid(struct expected_children *children, const struct arrival *arrival)
{
    guint found = G_MAXUINT;
    for (guint i = children->expected->len; i-- > 0;) {
        const struct expected_child *child = expected_at(children, i);
        if (child->pid.pid || child->parent != arrival->parent)
            continue;
        found = i;
        if (child->time_ns <= arrival->start_ns)
            break;
    }
    if (found != G_MAXUINT)
        g_array_remove_index(children->expected, found);
    return found != G_MAXUINT;
}

/* A child whose pid its parent did not learn, or that sees another pid in its own namespace, is
 * matched by its parent alone. */
static void match_by_parent(struct expected_children *children)
{
    GHashTableIter unexpected;
    void *arrival;
    g_hash_table_iter_init(&unexpected, children->unexpected);
    while (children->expected->len && g_hash_table_iter_next(&unexpected, NULL, &arrival))
        if (fulfil_without_pid(children, arrival))
            g_hash_table_iter_remove(&unexpected);
    GArray *renumbered = children->renumbered;
    for (enum likeness wanted = SAME_NAME; wanted != UNLIKE; wanted--)
        for (guint i = renumbered->len; i-- > 0;)
            if (fulfil_renumbered(children, &g_array_index(renumbered, struct renumbered, i),
                                  wanted))
                g_array_remove_index_fast(renumbered, i);
}

bool expected_children_may_still_come(struct expected_children *children)
{
    match_by_parent(children);
    for (guint i = 0; i < children->expected->len; i++)
        if (may_be_loading(expected_at(children, i)))
            return true;
    return false;
}

/* A process with that pid which is much younger is another. */
static bool is_seen_running(const struct expected_child *child)
{
    struct procfs procfs;
    struct procfs_process process;
    if (!pid_is_local(child->pid) || !pid_may_exist(child->pid))
        return false;
    procfs_init(&procfs);
    pid_t id = proc_id_of(child->pid.pid);
    if (id < 0 || !procfs_read(&procfs, id, &process) || process.has_ended)
        return false;
    uint64_t age_ns = ring_clock_ns(CLOCK_BOOTTIME) - (uint64_t)procfs.offsets.boottime_ns -
                      process.start_jiffies * (SECOND_NS / (uint64_t)sysconf(_SC_CLK_TCK));
    return age_ns + LONGEST_LOAD_NS >= ring_clock_ns(CLOCK_MONOTONIC) - child->time_ns;
}

static void name_untraced(struct expected_children *children, const struct expected_child *child,
                          const char *reason)
{
    g_autofree char *executable =
        child->program ? only_untraced_executable(child->program, !child->drops_preload) : NULL;
    struct untraced_program program = {child->pid.pid, child->parent, child->program, reason,
                                       trace_keep_string(children->trace, executable)};
    g_array_append_val(children->trace->untraced, program);
}

static bool has_running_process(const struct trace *trace)
{
    for (uint32_t id = 0; id < trace->processes->len; id++)
        if (trace_process(trace, id)->end == END_RUNNING)
            return true;
    return false;
}

/* Nothing shows whether a pid of another namespace exists, so a final answer must not assume it. */
static bool is_too_early_to_miss(const struct trace *trace, const struct expected_child *child)
{
    return child->pid.pid && may_be_loading(child) &&
           (pid_is_local(child->pid) || has_running_process(trace));
}

/* One of system() or popen() has no pid, by which a later listing could find it. */
static bool may_be_unlisted(const struct trace *trace, const struct expected_child *child,
                            uint64_t listed_ns)
{
    return !child->pid.pid && child->time_ns + LONGEST_LOAD_NS > listed_ns &&
           trace_process(trace, child->parent)->end == END_RUNNING;
}

bool expected_children_excuse_loading(struct expected_children *children, uint64_t listed_ns)
{
    match_by_parent(children);
    for (guint i = children->expected->len; i-- > 0;) {
        const struct expected_child *child = expected_at(children, i);
        if ((is_too_early_to_miss(children->trace, child) ||
             may_be_unlisted(children->trace, child, listed_ns)) &&
            !known_reason(child))
            g_array_remove_index(children->expected, i);
    }
    return children->expected->len;
}

static void report_missing(struct expected_children *children, const struct expected_child *child,
                           bool is_one_of_many)
{
    struct trace *trace = children->trace;
    const char *reason = known_reason(child);
    if (reason)
        name_untraced(children, child, reason);
    if (reason || children->supply == SUPPLY_SOME_FILES || is_too_early_to_miss(trace, child))
        return;

    bool runs = is_seen_running(child);
    if (!runs && child->is_removed_at_end && (!child->pid.pid || pid_is_local(child->pid)))
        trace->absent[ABSENT_NOT_KEPT]++;
    else if (!runs && children->supply == SUPPLY_RUNNING_AND_NEWEST)
        trace->absent[ABSENT_UNREAD]++;
    else if (!runs && is_one_of_many)
        trace->absent[ABSENT_REMOVED]++;
    else
        name_untraced(children, child,
                      "it could not write to the trace folder, was killed as it began, or its ring "
                      "has been removed");
}

static void report_missing_before(struct expected_children *children, uint64_t time_ns)
{
    match_by_parent(children);
    guint kept = 0;
    for (guint i = 0; i < children->expected->len; i++) {
        if (expected_at(children, i)->time_ns < time_ns)
            report_missing(children, expected_at(children, i),
                           children->expected->len > MOST_NAMED);
        else
            *expected_at(children, kept++) = *expected_at(children, i);
    }
    g_array_set_size(children->expected, kept);
}

void expected_children_report_missing(struct expected_children *children)
{
    report_missing_before(children, UINT64_MAX);
}

struct tidying {
    struct expected_children *children;
    uint64_t before_ns;
};

/* One whose end is unknown waits for its parent to tell. */
static gboolean is_settled(void *pid, void *image, void *data)
{
    const struct tidying *tidying = data;
    const struct process *process = process_of(tidying->children, image);
    if (process && (process->end == END_RUNNING || process->end == END_UNKNOWN ||
                    process->end_ns >= tidying->before_ns))
        return false;
    const struct ending *ending = g_hash_table_lookup(tidying->children->endings, pid);
    if (ending && ending->time_ns < tidying->before_ns)
        g_hash_table_remove(tidying->children->endings, pid);
    return true;
}

void expected_children_tidy(struct expected_children *children, uint64_t reached_ns)
{
    if (children->until_tidying > 0)
        return;
    const uint64_t patience_ns = 5 * SECOND_NS;
    struct tidying tidying = {children, MAX(reached_ns, patience_ns) - patience_ns};
    if (children->expected->len >= FEWEST_BETWEEN_TIDYINGS)
        report_missing_before(children, tidying.before_ns);
    g_hash_table_foreach_remove(children->latest_by_pid, is_settled, &tidying);
    children->until_tidying =
        MAX(FEWEST_BETWEEN_TIDYINGS,
            (children->expected->len + g_hash_table_size(children->latest_by_pid)) / 4);
}
