#include "reader/views/named_heaps.h"

#include "reader/base/containers.h"
#include "reader/base/units.h"
#include "reader/views/headings.h"

enum { MOST_HEAPS = 5 };

static void print_heap(struct output *out, const struct stats *stats, const struct heap_stats *heap)
{
    output_text(out, "  ");
    output_safe(out, heap->name);
    if (stats->processes->len > 1)
        output_printf(out, " in %d", heap->process->pid);
    if (heap->known)
        output_printf(out, ": peak %s, %s still allocated, %s in %s allocation%s\n",
                      format_bytes(heap->peak_bytes).text, format_bytes(heap->live_bytes).text,
                      format_bytes(heap->bytes_allocated).text,
                      format_count(heap->allocations).text, plural(heap->allocations));
    else
        output_text(out, ": unknown, since events are missing\n");
}

void print_named_heaps(struct output *out, const struct stats *stats)
{
    unsigned shown = MIN(stats->heaps->len, MOST_HEAPS);
    if (shown)
        print_heading(out, "Named heaps, for --heap", shown, stats->heaps->len, "");
    for (unsigned i = 0; i < shown; i++)
        print_heap(out, stats, &g_array_index(stats->heaps, struct heap_stats, i));
}

void json_named_heaps(struct json *json, const struct stats *stats)
{
    if (!stats->heaps->len)
        return;
    json_open(json, "heaps", '[');
    FOR_EACH (const struct heap_stats, heap, stats->heaps) {
        json_open(json, NULL, '{');
        json_string(json, "name", heap->name);
        json_signed(json, "pid", heap->process->pid);
        json_unsigned_or_null(json, "allocations", heap->known, heap->allocations);
        json_unsigned_or_null(json, "frees", heap->known, heap->frees);
        json_unsigned_or_null(json, "bytes_allocated", heap->known, heap->bytes_allocated);
        json_unsigned_or_null(json, "peak_bytes", heap->known, heap->peak_bytes);
        json_unsigned_or_null(json, "live_blocks", heap->known, heap->live_blocks);
        json_unsigned_or_null(json, "live_bytes", heap->known, heap->live_bytes);
        json_close(json, '}');
    }
    json_close(json, ']');
}
