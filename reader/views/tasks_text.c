#include <inttypes.h>

#include "reader/base/containers.h"
#include "reader/base/text.h"
#include "reader/base/units.h"
#include "reader/views/headings.h"
#include "reader/views/tasks.h"

enum { DEEPEST_INDENT = 16, LONGEST_TEXT = 60 };

struct page {
    struct output *out;
    const struct trace *trace;
    unsigned top;
    bool has_many_processes;
};

struct branch {
    const struct task *task;
    unsigned depth;
};

static void print_text(struct output *out, const char *before, const char *raw, const char *after)
{
    g_autofree char *safe = text_safe(raw);
    g_autofree char *cut = text_cut_end(safe, LONGEST_TEXT);
    output_printf(out, "%s%s%s", before, cut, after);
}

static void print_identity(const struct page *page, const struct task *task)
{
    if (task->kind != NO_ID)
        print_text(page->out, "", trace_name(page->trace, task->kind)->text, " ");
    output_printf(page->out, "#%" PRIu64, task->id);
    if (task->label)
        print_text(page->out, " \"", task->label, "\"");
}

static void print_process(const struct page *page, uint32_t process)
{
    if (page->has_many_processes)
        output_printf(page->out, " in %d", trace_process(page->trace, process)->pid);
}

static void print_overdue(const struct page *page, const GPtrArray *overdue)
{
    unsigned shown = MIN(overdue->len, page->top);
    if (shown)
        print_heading(page->out, "Should have resolved", shown, overdue->len, "");
    for (unsigned i = 0; i < shown; i++) {
        const struct task *task = g_ptr_array_index(overdue, i);
        output_text(page->out, "  ");
        print_identity(page, task);
        print_process(page, task->process);
        if (task->last_label)
            print_text(page->out, ", last at \"", task->last_label, "\"");
        if (task->waits_on) {
            output_text(page->out, ", waiting on ");
            print_identity(page, task->waits_on);
        }
        output_char(page->out, '\n');
    }
}

static void print_state(const struct page *page, const struct task *task)
{
    if (task_is_overdue(task)) {
        output_styled(page->out, STYLE_WARNING, ": NOT RESOLVED");
    } else if (task->state == TASK_FAILED) {
        output_styled(page->out, STYLE_WARNING, ": failed");
        if (task->failure)
            print_text(page->out, ": ", task->failure, "");
    } else if (task->state == TASK_RESOLVED) {
        output_styled(page->out, STYLE_FAINT, ": resolved");
    }
    if (task->waits_on)
        output_printf(page->out, ", waits on #%" PRIu64, task->waits_on->id);
    if (task->partial)
        output_text(page->out, " (seen in part)");
}

static void print_row(const struct page *page, struct branch branch)
{
    const struct task *task = branch.task;
    bool has_bytes = task->runs && task->counts_every_call;
    output_printf(page->out, "  %10s %10s %10s  ",
                  task->runs ? format_duration(task->busy_ns).text : "-",
                  task->partial ? "-" : format_duration(task_waiting_ns(task)).text,
                  has_bytes ? format_bytes(task->bytes_allocated).text : "-");
    output_spaces(page->out, (size_t)2 * MIN(branch.depth, DEEPEST_INDENT));
    print_identity(page, task);
    if (!branch.depth)
        print_process(page, task->process);
    print_state(page, task);
    output_char(page->out, '\n');
}

/* Lists of children by their parent, newest first. Those of NULL have no parent that is shown. */
static GHashTable *children_by_parent(const GPtrArray *shown)
{
    GHashTable *children = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_slist_free);
    FOR_EACH_POINTER (struct task, task, shown) {
        struct task *parent = task->parent && task->parent->shown ? task->parent : NULL;
        void *siblings = NULL;
        g_hash_table_steal_extended(children, parent, NULL, &siblings);
        g_hash_table_insert(children, parent, g_slist_prepend(siblings, task));
    }
    return children;
}

static void push_children(GArray *pending, const GSList *children, unsigned depth)
{
    for (; children; children = children->next)
        g_array_append_vals(pending, &(struct branch){children->data, depth}, 1);
}

/* Without recursion, since a chain of promises can be of any length. */
static void print_tree(const struct page *page, const GPtrArray *shown)
{
    print_heading(page->out, "Tasks", MIN(shown->len, page->top), shown->len, "");
    output_printf(page->out, "  %10s %10s %10s\n", "busy", "waiting", "allocated");
    g_autoptr(GHashTable) children = children_by_parent(shown);
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(struct branch));
    push_children(pending, g_hash_table_lookup(children, NULL), 0);
    for (unsigned rows = 0; pending->len && rows < page->top; rows++) {
        struct branch branch = g_array_index(pending, struct branch, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
        print_row(page, branch);
        push_children(pending, g_hash_table_lookup(children, branch.task), branch.depth + 1);
    }
}

static void print_sleeps(const struct page *page, const GPtrArray *sleeps)
{
    unsigned shown = MIN(sleeps->len, page->top);
    if (shown)
        print_heading(page->out, "Schedulers asleep", shown, sleeps->len, "");
    for (unsigned i = 0; i < shown; i++) {
        const struct sleep_total *sleep = g_ptr_array_index(sleeps, i);
        output_printf(page->out, "  %10s in %s sleep%s", format_duration(sleep->total_ns).text,
                      format_count(sleep->count).text, plural(sleep->count));
        print_text(page->out, *sleep->reason ? ": " : "", sleep->reason, "");
        print_process(page, sleep->process);
        output_char(page->out, '\n');
    }
}

static void print_summary(struct output *out, const GPtrArray *shown, unsigned overdue)
{
    uint64_t states[TASK_FAILED + 1] = {0};
    for (unsigned i = 0; i < shown->len; i++)
        states[((const struct task *)g_ptr_array_index(shown, i))->state]++;
    output_printf(out, "%s task%s: %s resolved, %s failed, %s pending",
                  format_count(shown->len).text, plural(shown->len),
                  format_count(states[TASK_RESOLVED]).text, format_count(states[TASK_FAILED]).text,
                  format_count(states[TASK_PENDING]).text);
    if (overdue)
        output_printf(out, ", of which %s should have resolved", format_count(overdue).text);
    output_text(out, ".\n");
}

void print_tasks_text(struct output *out, const struct trace *trace, const struct tasks *tasks,
                      uint64_t top)
{
    struct page page = {out, trace, top && top < UINT_MAX ? (unsigned)top : UINT_MAX, false};
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    g_autoptr(GPtrArray) overdue = g_ptr_array_new();
    FOR_EACH_POINTER (struct task, task, tasks_all(tasks)) {
        if (!task->shown)
            continue;
        g_ptr_array_add(shown, task);
        page.has_many_processes |= task->process != ((struct task *)shown->pdata[0])->process;
        if (task_is_overdue(task))
            g_ptr_array_add(overdue, task);
    }
    if (!shown->len) {
        output_text(out,
                    "There are no tasks. A program reports them through <libtrace/events.h>.\n");
        return;
    }
    print_summary(out, shown, overdue->len);
    print_overdue(&page, overdue);
    print_tree(&page, shown);
    print_sleeps(&page, tasks_sleeps(tasks));
}
