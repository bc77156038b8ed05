#include "reader/scan/reachability.h"

#include "reader/base/containers.h"
#include "reader/scan/graph/holdings.h"
#include "reader/scan/graph/losses.h"
#include "reader/scan/holders.h"

static struct trace *trace_of(const struct snapshot *snapshot)
{
    return snapshot->subject.reader->translator.trace;
}

static struct event *add_blocks(const struct snapshot *snapshot, enum event_kind what,
                                uint32_t kind, uint64_t count)
{
    const struct block_kind *known =
        &g_array_index(snapshot->blocks.kinds, struct block_kind, kind);
    struct event *event = ring_reader_add_finding(snapshot->subject.reader, what);
    event->stack = subject_stack(&snapshot->subject, known->stack);
    event->found.size = known->size;
    event->found.count = count;
    return event;
}

static void add_losses(const struct snapshot *snapshot)
{
    size_t count = 0;
    g_autofree uint32_t *roots = g_new(uint32_t, snapshot->roots->len + snapshot->loose_roots->len);
    for (guint i = 0; i < snapshot->roots->len; i++)
        roots[count++] = g_array_index(snapshot->roots, struct root, i).block;
    for (guint i = 0; i < snapshot->loose_roots->len; i++)
        roots[count++] = g_array_index(snapshot->loose_roots, struct loose_root, i).block;
    g_autoptr(GArray) losses =
        find_losses(&snapshot->blocks, &snapshot->graph, (struct targets){roots, count});
    FOR_EACH (const struct loss, loss, losses) {
        struct event *event = add_blocks(snapshot, EVENT_UNREACHABLE, loss->kind, loss->blocks);
        event->flags = loss->is_indirect ? EVENT_INDIRECT : 0;
        event->found.kept_bytes = loss->kept_bytes;
    }
}

static void add_unjoined_threads(const struct snapshot *snapshot)
{
    struct ring_reader *reader = snapshot->subject.reader;
    FOR_EACH (const struct guide_thread, thread, snapshot->unjoined) {
        uint32_t stack = subject_stack(&snapshot->subject, thread->creation_stack);
        struct event *event = ring_reader_add_finding(reader, EVENT_UNJOINED_THREADS);
        event->stack = stack;
        event->found.size = thread->stack_size;
        event->found.count = (uint64_t)thread->unjoined;
    }
}

static void add_links_below(const struct snapshot *snapshot, const struct link *parent)
{
    for (const struct link *link = parent->first_child; link; link = link->next_sibling) {
        FOR_EACH_POINTER (const struct kind_count, counted, link->counts)
            add_blocks(snapshot, EVENT_HELD, counted->kind, counted->count)->found.depth =
                link->depth;
        add_links_below(snapshot, link);
    }
}

static char *name_of_holding(const struct holding *holding, const struct holder *holders)
{
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < holding->holder_count; i++) {
        g_autofree char *name = holder_name(&holders[holding->holders[i]]);
        bool is_last = i + 1 == holding->holder_count && !holding->has_more_holders;
        g_string_append_printf(text, "%s%s", !i ? "" : is_last ? " and " : ", ", name);
    }
    if (holding->has_more_holders)
        g_string_append(text, " and others");
    return g_string_free(text, false);
}

static uint32_t stack_of_holder(const struct snapshot *snapshot, const struct holder *holder,
                                struct module_names *names)
{
    if (holder->frame_module == NO_ID)
        return NO_STACK;
    uint32_t module =
        module_names_id(names, &g_array_index(snapshot->subject.modules, struct loaded_module,
                                              holder->frame_module));
    struct trace *trace = trace_of(snapshot);
    return call_tree_child(&trace->stacks, NO_STACK,
                           trace_intern_frame(trace, FRAME_EXACT, module, holder->frame_offset));
}

static void add_holders(const struct snapshot *snapshot, struct module_names *names)
{
    struct holders holders;
    holders_init(&holders, snapshot, names);
    const struct holder *all = (const void *)holders.all->data;
    g_autoptr(GPtrArray) holdings =
        find_holdings(&snapshot->blocks, &snapshot->graph, &holders.roots);
    FOR_EACH_POINTER (const struct holding, holding, holdings) {
        const struct holder *first = &all[holding->holders[0]];
        g_autofree char *name = name_of_holding(holding, all);
        struct event *event = ring_reader_add_finding(snapshot->subject.reader, EVENT_HOLDER);
        event->stack = stack_of_holder(snapshot, first, names);
        event->holder.name = trace_intern_string(trace_of(snapshot), name);
        event->holder.kind = holding->holder_count > 1 ? HOLDER_SHARED : first->kind;
        add_links_below(snapshot, &holding->top);
    }
}

void scan_reachability(struct ring_reader *reader, unsigned goals, struct module_names *names,
                       void (*at_exit)(struct ring_reader *reader))
{
    bool wants_holders = goals & INSPECT_HOLDERS;
    unsigned flags = at_exit ? SCAN_AT_EXIT : 0;
    g_autoptr(GError) error = NULL;
    struct snapshot snapshot;
    if (snapshot_take(&snapshot, reader, &(struct snapshot_options){wants_holders, at_exit},
                      &error)) {
        add_losses(&snapshot);
        add_unjoined_threads(&snapshot);
        if (wants_holders)
            add_holders(&snapshot, names);
        flags |= SCAN_WAS_MADE | (wants_holders ? SCAN_HAS_HOLDERS : 0) |
                 (snapshot.is_cautious ? SCAN_IS_CAUTIOUS : 0);
    }
    struct event *event = ring_reader_add_finding(reader, EVENT_SCAN);
    event->scan.refusal =
        trace_intern_string(reader->translator.trace, error ? error->message : "");
    event->scan.stopped_ns = snapshot.stopped_ns;
    event->scan.flags = flags;
    snapshot_clear(&snapshot);
}
