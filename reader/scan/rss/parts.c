#include "reader/scan/rss/parts.h"

#include <unistd.h>

#include "reader/base/containers.h"
#include "reader/scan/regions.h"
#include "reader/scan/rss/pages.h"

/* Beyond this, ranges are joined across the gaps between them. */
enum { MOST_MAPPED_RANGES = 1 << 14 };

struct sorting {
    struct process_rss *rss;
    struct resident_heap *parents_heap;
    const struct subject *subject;
    const GArray *runs;
    GArray *regions;
    struct heap_share heap;
};

/* glibc maps large blocks one by one, each behind two words: 0, and its size with this flag.
 * Returns the end of those that follow each other from `start`. */
static uint64_t end_of_mapped_chunks(const struct sorting *sorting, uint64_t start, uint64_t limit)
{
    enum { IS_MMAPPED = 2 };
    uint64_t header[2];
    /* Reading a page that is not resident would map it. */
    while (start < limit && address_ranges_search(sorting->runs, start) &&
           subject_read(sorting->subject, start, header, sizeof header) && !header[0] &&
           header[1] % (uint64_t)getpagesize() == IS_MMAPPED && header[1] > IS_MMAPPED &&
           header[1] - IS_MMAPPED <= limit - start)
        start += header[1] - IS_MMAPPED;
    return start;
}

/* The kernel joins them with the program's mappings, so each listed block is a place to look too.
 */
static void claim_mapped_chunks(const struct sorting *sorting)
{
    const struct block_list *blocks = &sorting->rss->heap.blocks;
    uint64_t page = (uint64_t)getpagesize();
    g_autoptr(GArray) claims = claims_new();
    FOR_EACH (const struct region, region, sorting->regions) {
        if (region->role != REGION_PROGRAM || !mapping_is_anonymous(region->mapping))
            continue;
        for (uint64_t start = region->start; start < region->end;) {
            uint64_t end = end_of_mapped_chunks(sorting, start, region->end);
            claim(claims, start, end, REGION_ALLOCATOR, 0);
            uint32_t next = block_list_first_from(blocks, end + page);
            start = next < blocks->count ? blocks->addresses[next] / page * page : region->end;
        }
    }
    regions_grant(sorting->regions, claims);
}

static bool is_shared_memory(const struct map_entry *mapping)
{
    static const char *const prefixes[] = {"/dev/zero", "/dev/shm/", "/SYSV", "/memfd:", "["};
    for (size_t i = 0; mapping->is_shared && i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(mapping->name, prefixes[i]))
            return true;
    return false;
}

/* Of what is in no block. */
static enum rss_part part_of(enum region_role role, const struct map_entry *mapping)
{
    if (role == REGION_TRACER)
        return RSS_TRACER;
    if (role == REGION_ALLOCATOR)
        return RSS_ALLOCATOR;
    if (role == REGION_STACK)
        return RSS_STACKS;
    if (!mapping_is_anonymous(mapping))
        return is_shared_memory(mapping) ? RSS_SHARED : RSS_FILES;
    bool is_kernels = g_str_has_prefix(mapping->name, "[v"); /* as [vdso] and [vvar] */
    return role == REGION_GLOBALS || is_kernels ? RSS_OTHER : RSS_MAPPINGS;
}

static void sort_range(struct sorting *sorting, uint64_t start, uint64_t end, enum rss_part part)
{
    struct process_rss *rss = sorting->rss;
    uint64_t heap_before = sorting->heap.bytes;
    if (part != RSS_TRACER)
        resident_heap_count(&rss->heap, sorting->parents_heap, start, end, &sorting->heap);
    uint64_t in_blocks = sorting->heap.bytes - heap_before;
    g_assert(in_blocks <= end - start); /* so the parts add up to the pages */
    rss->bytes[part] += end - start - in_blocks;
    if ((part == RSS_MAPPINGS || part == RSS_SHARED) && in_blocks < end - start)
        g_array_append_vals(rss->mapped,
                            &(struct mapped_range){start, end, end - start - in_blocks}, 1);
}

static void sort_run(struct sorting *sorting, const struct page_run *run)
{
    for (uint64_t start = run->start, end; start < run->end; start = end) {
        /* It has no region if it was mapped after those were listed. */
        const struct region *region = regions_find(sorting->regions, start);
        end = region ? MIN(region->end, run->end) : run->end;
        sort_range(sorting, start, end,
                   part_of(region ? region->role : REGION_PROGRAM, run->mapping));
    }
}

static void join_ranges(GArray *all, uint64_t widest_gap)
{
    struct mapped_range *ranges = (struct mapped_range *)all->data;
    unsigned last = 0;
    for (unsigned i = 1; i < all->len; i++) {
        if (ranges[i].start - ranges[last].end > widest_gap) {
            ranges[++last] = ranges[i];
        } else {
            ranges[last].end = ranges[i].end;
            ranges[last].resident_bytes += ranges[i].resident_bytes;
        }
    }
    g_array_set_size(all, last + 1);
}

static void sort_pages(struct sorting *sorting)
{
    struct process_rss *rss = sorting->rss;
    claim_mapped_chunks(sorting);
    for (unsigned i = 0; i < sorting->runs->len; i++)
        sort_run(sorting, &g_array_index(sorting->runs, struct page_run, i));
    uint64_t unseen = MIN(sorting->heap.unseen_bytes, rss->bytes[RSS_ALLOCATOR]);
    rss->bytes[RSS_ALLOCATOR] -= unseen;
    rss->bytes[RSS_HEAP] = sorting->heap.bytes + unseen;
    for (uint64_t gap = (uint64_t)getpagesize(); rss->mapped->len > MOST_MAPPED_RANGES; gap *= 2)
        join_ranges(rss->mapped, gap);
}

static bool measure_subject(struct process_rss *rss, const struct subject *subject,
                            struct process_rss *parent, struct given_pages *given, GError **error)
{
    resident_heap_init(&rss->heap, subject);
    rss->doubts = rss->heap.doubts;
    if (parent && rss->doubts == RSS_SOME_BLOCKS_UNKNOWN)
        rss->doubts = parent->doubts;
    g_autoptr(GArray) mappings = memory_map_list(subject->pid, "smaps");
    g_autoptr(GArray) runs = page_runs_read(subject->memory, mappings, given);
    g_autoptr(GArray) regions = regions_new(subject);
    sort_pages(&(struct sorting){rss, parent ? &parent->heap : NULL, subject, runs, regions, {0}});
    return subject_check_alive(subject, error) &&
           (runs->len || fail(error, "the kernel does not list its pages"));
}

bool process_rss_measure(struct process_rss *rss, struct ring_reader *reader,
                         struct process_rss *parent, struct given_pages *given, GError **error)
{
    *rss = (struct process_rss){.reader = reader,
                                .mapped = g_array_new(false, false, sizeof(struct mapped_range))};
    struct subject subject;
    bool is_measured = subject_open(&subject, reader, error) &&
                       measure_subject(rss, &subject, parent, given, error);
    subject_close(&subject);
    return is_measured;
}

void process_rss_clear(struct process_rss *rss)
{
    resident_heap_clear(&rss->heap);
    g_array_unref(rss->mapped);
}
