#include "reader/analyses/check/process_sites.h"

#include "reader/base/containers.h"

struct entry {
    struct site_totals *totals; /* NULL before its first block, and after its end */
    GArray *kept[SITE_MEASURE_COUNT];
};

struct process_sites {
    const struct trace *trace;
    struct site_thresholds thresholds;
    GArray *entries; /* struct entry, by process */
};

static struct entry *entry_of(struct process_sites *sites, uint32_t process)
{
    return array_slot(sites->entries, struct entry, process);
}

static void retire(const struct process_sites *sites, struct entry *entry)
{
    for (enum site_measure measure = 0; entry->totals && measure <= SITE_LIVE; measure++) {
        struct amount sum = site_totals_sum(entry->totals, measure);
        if ((measure == SITE_ALLOCATED ? sum.blocks : sum.bytes) >
            sites->thresholds.by_measure[measure])
            entry->kept[measure] = site_totals_list(entry->totals, measure);
    }
    g_clear_pointer(&entry->totals, site_totals_free);
}

static void take_step(struct process_sites *sites, const struct step *step)
{
    if (step->flags & STEP_OPENS_WINDOW) {
        for (uint32_t id = 0; id < sites->entries->len; id++)
            if (entry_of(sites, id)->totals)
                site_totals_count_blocks(entry_of(sites, id)->totals, step, 1);
        return;
    }
    const struct event *event = step->event;
    struct entry *entry = entry_of(sites, event->process);
    if (step->flags & (STEP_ADDS_BLOCK | STEP_REMOVES_BLOCK)) {
        if (!entry->totals)
            entry->totals = site_totals_new_unconnected(sites->trace);
        site_totals_count_blocks(entry->totals, step, 1);
    } else if (event_is(event, ENDS_PROCESS) && step_is_direct(step)) {
        retire(sites, entry);
    }
}

static void take_steps(void *state, const struct step *steps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        take_step(state, &steps[i]);
}

static void clear_entry(void *data)
{
    struct entry *entry = data;
    g_clear_pointer(&entry->totals, site_totals_free);
    for (size_t measure = 0; measure < SITE_MEASURE_COUNT; measure++)
        g_clear_pointer(&entry->kept[measure], g_array_unref);
}

struct process_sites *process_sites_new(struct stream *stream, struct site_thresholds thresholds)
{
    struct owner *owner = stream_owner(stream);
    struct process_sites *sites = owned_new(owner, struct process_sites);
    *sites = (struct process_sites){stream_trace(stream), thresholds,
                                    owned_array(owner, sizeof(struct entry))};
    g_array_set_clear_func(sites->entries, clear_entry);
    stream_add_consumer_of(stream, OF_HEAP_BY_STACK, take_steps, sites);
    return sites;
}

GArray *process_sites_list(struct process_sites *sites, uint32_t process, enum site_measure measure)
{
    struct entry *entry = entry_of(sites, process);
    retire(sites, entry);
    return entry->kept[measure] ? g_array_copy(entry->kept[measure])
                                : g_array_new(false, false, sizeof(struct site));
}
