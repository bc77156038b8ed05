#include "reader/analyses/reachability/runtime_holdings.h"

#include "reader/analyses/amount.h"
#include "reader/base/containers.h"
#include "reader/model/findings.h"

void runtime_holdings_init(struct runtime_holdings *holdings, struct stream *stream)
{
    *holdings = (struct runtime_holdings){
        stream, owned_table(stream_owner(stream), NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
}

static GArray *sites_to_change(struct runtime_holdings *holdings, uint32_t process)
{
    GArray *sites = g_hash_table_lookup(holdings->by_process, GUINT_TO_POINTER(process));
    if (!sites) {
        sites = g_array_new(false, false, sizeof(struct site));
        g_hash_table_insert(holdings->by_process, GUINT_TO_POINTER(process), sites);
    }
    return sites;
}

void runtime_holdings_take(struct runtime_holdings *holdings, const struct event *event)
{
    struct site site = {.stack = event->stack, .amount = event_found_amount(event)};
    if (!event->found.count)
        g_hash_table_remove(holdings->by_process, GUINT_TO_POINTER(event->process));
    else if (filter_takes_block(stream_filter(holdings->stream), event->found.size, event->stack))
        g_array_append_val(sites_to_change(holdings, event->process), site);
}

/* NULL for none. A process that ran on, as after a failed exec, may have lost them since. */
static const GArray *final_sites(const struct runtime_holdings *holdings, uint32_t id)
{
    const struct process *process = trace_process(stream_trace(holdings->stream), id);
    struct coverage coverage = stream_coverage(holdings->stream, id);
    bool is_final =
        process_is_sum(process) || (coverage.selected && coverage.ended &&
                                    (process->end == END_EXIT || process->end == END_EXEC));
    return is_final ? g_hash_table_lookup(holdings->by_process, GUINT_TO_POINTER(id)) : NULL;
}

static int compare_stacks(const void *left, const void *right)
{
    return larger_first(((const struct site *)left)->stack, ((const struct site *)right)->stack);
}

static void join_sites(void *kept, const void *repeat)
{
    amount_add(&((struct site *)kept)->amount, ((const struct site *)repeat)->amount);
}

void runtime_holdings_follow_merge(struct runtime_holdings *holdings, const struct merge *merge)
{
    for (uint32_t id = 0; id < merge->process_count; id++) {
        if (!merge_takes_process(merge, id))
            continue;
        const GArray *part = final_sites(holdings, id);
        if (part) {
            GArray *sum = sites_to_change(holdings, merge->process_heirs[id]);
            g_array_append_vals(sum, part->data, part->len);
            array_sort_unique(sum, compare_stacks, join_sites);
        }
        g_hash_table_remove(holdings->by_process, GUINT_TO_POINTER(id));
    }
}

void runtime_holdings_add(const struct runtime_holdings *holdings, uint32_t process,
                          struct site_table *sums)
{
    const GArray *sites = final_sites(holdings, process);
    for (guint i = 0; sites && i < sites->len; i++) {
        const struct site *site = &g_array_index(sites, struct site, i);
        amount_add(site_table_get(sums, site->stack), site->amount);
    }
}
