#include "reader/stream/rss_splits.h"

static void clear_split(struct rss_split *split)
{
    g_clear_pointer(&split->sites, g_array_unref);
    *split = (struct rss_split){0};
}

void rss_splits_clear(struct rss_splits *splits)
{
    clear_split(&splits->latest);
    clear_split(&splits->largest_before);
}

/* Of two that are about the same, the later one shows what became of the memory. */
static bool latest_is_largest(const struct rss_splits *splits)
{
    enum { PARTS_OF_NOISE = 100 };
    uint64_t before = rss_parts_total(&splits->largest_before.parts);
    return rss_parts_total(&splits->latest.parts) >= before - before / PARTS_OF_NOISE;
}

const struct rss_split *rss_splits_foremost(const struct rss_splits *splits)
{
    bool runs = splits->latest.parts.occasion == RSS_WHILE_RUNNING;
    return runs || latest_is_largest(splits) ? &splits->latest : &splits->largest_before;
}

static void begin_split(struct rss_splits *splits, const struct event *event)
{
    bool keeps_latest = latest_is_largest(splits);
    clear_split(keeps_latest ? &splits->largest_before : &splits->latest);
    if (keeps_latest)
        splits->largest_before = splits->latest;
    splits->latest = (struct rss_split){
        .number = event->rss_split.number,
        .parts = {.occasion = event->rss_split.occasion % RSS_OCCASION_COUNT,
                  .time_ns = event->time_ns},
        .sites = g_array_new(false, false, sizeof(struct rss_site)),
    };
}

static void add_mappings(GArray *sites, const struct mappings *mappings, uint64_t start,
                         uint64_t end, const struct event *pages)
{
    for (const struct block *range; (range = mappings_find(mappings, start, end));) {
        uint64_t from = MAX(start, range->address);
        start = MIN(end, range->address + range->size);
        struct rss_site site = {.stack = range->stack, .is_mapping = true};
        if (pages) {
            site.resident_bytes = (uint64_t)((unsigned __int128)pages->rss_pages.resident_bytes *
                                             (start - from) / pages->rss_pages.size);
        } else {
            site.blocks = 1;
            site.reserved_bytes = range->size;
        }
        if (range->selected)
            g_array_append_val(sites, site);
    }
}

void rss_splits_take(struct rss_splits *splits, const struct event *event,
                     const struct mappings *mappings)
{
    struct rss_split *split = &splits->latest;
    if (event->kind == EVENT_RSS_SPLIT) {
        if (!split->sites || split->number != event->rss_split.number)
            begin_split(splits, event);
        split->parts.processes++;
        split->parts.doubts |= (unsigned)event->rss_split.doubts;
        add_mappings(split->sites, mappings, 0, UINT64_MAX, NULL);
    } else if (!split->sites) {
        return; /* damage took its first event */
    } else if (event->kind == EVENT_RSS_PART) {
        split->parts.bytes[MIN(event->rss_part.part, RSS_OTHER)] += event->rss_part.bytes;
    } else if (event->kind == EVENT_RSS_SITE) {
        struct rss_site site = {event->stack, false, event->rss_site.blocks,
                                event->rss_site.reserved_bytes, event->rss_site.resident_bytes};
        g_array_append_val(split->sites, site);
    } else {
        uint64_t start = event->rss_pages.address;
        add_mappings(split->sites, mappings, start, start + event->rss_pages.size, event);
    }
}
