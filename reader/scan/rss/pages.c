#include "reader/scan/rss/pages.h"

#include <unistd.h>

#include "reader/base/containers.h"

enum { PAGES_AT_ONCE = 1 << 14, CELL_PAGES = 64 };

/* Only root is told a page's frame, so a page is known by its place in its file. An anonymous one
 * is shared only through a fork, which keeps its address. */
struct cell {
    uint64_t device, inode, number;
    uint64_t given; /* a bit for each page */
};

/* Siblings may each share another page at one address with children of their own. So the kernel's
 * proportional figures are added up too, for each stretch of anonymous mappings that overlap, and
 * pages at an address that was given already make up for what is missing. */
struct stretch {
    uint64_t start, end;
    int64_t owed_bytes; /* the proportional shares so far, less what was given */
};

struct given_pages {
    GHashTable *cells;
    GArray *stretches; /* by address */
};

struct search {
    const struct process_memory *memory;
    struct given_pages *given;
    struct cell *recent;
    GArray *runs, *owed_runs;
    GArray *repeats;      /* the runs of the present mapping whose addresses others were given */
    uint64_t taken_bytes; /* its shared pages that are in `runs` */
    uint64_t page_size;
    uint64_t *entries;
};

static guint hash_cell(const void *key)
{
    const struct cell *cell = key;
    return (guint)((cell->inode * 1000003 + cell->number) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static gboolean is_same_cell(const void *left, const void *right)
{
    const struct cell *a = left;
    const struct cell *b = right;
    return a->number == b->number && a->inode == b->inode && a->device == b->device;
}

struct given_pages *given_pages_new(struct owner *owner)
{
    struct given_pages *given = owned_new(owner, struct given_pages);
    given->cells = owned_table(owner, hash_cell, is_same_cell, g_free, NULL);
    given->stretches = owned_array(owner, sizeof(struct stretch));
    return given;
}

bool mapping_is_anonymous(const struct map_entry *mapping)
{
    return !mapping->is_shared && (!mapping->inode || g_str_equal(mapping->name, "/dev/zero"));
}

/* False if another process has it. */
static bool take_shared_page(struct search *search, const struct map_entry *mapping,
                             uint64_t address, uint64_t entry)
{
    struct cell key = {0};
    if (entry & PAGE_IS_FILE_OR_SHARED && mapping->inode) {
        key = (struct cell){.device = mapping->device, .inode = mapping->inode};
        address += mapping->offset - mapping->start;
    }
    uint64_t page = address / search->page_size;
    key.number = page / CELL_PAGES;
    if (!search->recent || !is_same_cell(search->recent, &key))
        search->recent = set_intern(search->given->cells, &key, sizeof key);
    uint64_t bit = UINT64_C(1) << page % CELL_PAGES;
    bool is_new = !(search->recent->given & bit);
    search->recent->given |= bit;
    return is_new;
}

/* It lasts until the next call. */
static struct stretch *join_stretch(GArray *stretches, const struct map_entry *mapping)
{
    const struct stretch *all = (const struct stretch *)stretches->data;
    const struct stretch *last = address_ranges_search(stretches, mapping->end - 1);
    unsigned end = last ? (unsigned)(last - all) + 1 : stretches->len;
    while (end && all[end - 1].start >= mapping->end)
        end--;
    struct stretch joined = {mapping->start, mapping->end, 0};
    unsigned first = end;
    for (; first && all[first - 1].end > mapping->start; first--)
        joined = (struct stretch){MIN(joined.start, all[first - 1].start),
                                  MAX(joined.end, all[first - 1].end),
                                  joined.owed_bytes + all[first - 1].owed_bytes};
    if (first < end) {
        g_array_remove_range(stretches, first + 1, end - first - 1);
        g_array_index(stretches, struct stretch, first) = joined;
    } else {
        g_array_insert_val(stretches, first, joined);
    }
    return &g_array_index(stretches, struct stretch, first);
}

static void add_run(GArray *runs, struct page_run run)
{
    struct page_run *last = runs->len ? &g_array_index(runs, struct page_run, runs->len - 1) : NULL;
    if (last && last->end == run.start && last->mapping == run.mapping)
        last->end = run.end;
    else if (!last || last->end <= run.start) /* a list of mappings that changed may overlap */
        g_array_append_val(runs, run);
}

/* A reservation of terabytes would take seconds to search. */
static bool is_too_sparse(const struct map_entry *mapping)
{
    enum { VAST_GIB = 256, SPARSE = 1000 };
    uint64_t size = mapping->end - mapping->start;
    return size >> 30 > VAST_GIB && size / SPARSE > mapping->residence.bytes;
}

static void search_mapping(struct search *search, const struct map_entry *mapping)
{
    uint64_t page = search->page_size;
    /* Anonymous memory that was only read maps the kernel's page of zeros. That is present and not
     * exclusive, as a page is that a fork has shared, but smaps counts only the latter. */
    uint64_t shared_left =
        mapping_is_anonymous(mapping) ? mapping->residence.shared_bytes / page : UINT64_MAX;
    g_array_set_size(search->repeats, 0);
    search->taken_bytes = 0;
    for (uint64_t address = mapping->start; address < mapping->end;) {
        size_t count = MIN(PAGES_AT_ONCE, (mapping->end - address) / page);
        if (!process_memory_pages(search->memory, address, search->entries, count))
            return;
        for (size_t i = 0; i < count; i++, address += page) {
            uint64_t entry = search->entries[i];
            bool is_shared = !(entry & PAGE_IS_EXCLUSIVE);
            if (!(entry & PAGE_IS_PRESENT) || (is_shared && !shared_left))
                continue;
            shared_left -= is_shared;
            bool is_own =
                !is_shared || !search->given || take_shared_page(search, mapping, address, entry);
            search->taken_bytes += is_shared && is_own ? page : 0;
            add_run(is_own ? search->runs : search->repeats,
                    (struct page_run){address, address + page, mapping});
        }
    }
}

static void give_what_is_owed(struct search *search, const struct map_entry *mapping)
{
    struct residence residence = mapping->residence;
    uint64_t private_bytes = residence.bytes - residence.shared_bytes;
    int64_t *owed = &join_stretch(search->given->stretches, mapping)->owed_bytes;
    *owed += (int64_t)(residence.proportional_bytes - private_bytes - search->taken_bytes);
    FOR_EACH (struct page_run, run, search->repeats) {
        if (*owed < (int64_t)search->page_size)
            break;
        run->end = run->start + MIN(run->end - run->start, (uint64_t)*owed & -search->page_size);
        *owed -= (int64_t)(run->end - run->start);
        g_array_append_vals(search->owed_runs, run, 1);
    }
}

GArray *page_runs_read(const struct process_memory *memory, const GArray *mappings,
                       struct given_pages *given)
{
    g_autoptr(GArray) owed_runs = g_array_new(false, false, sizeof(struct page_run));
    g_autoptr(GArray) repeats = g_array_new(false, false, sizeof(struct page_run));
    g_autofree uint64_t *entries = g_new(uint64_t, PAGES_AT_ONCE);
    struct search search = {
        .memory = memory,
        .given = given,
        .runs = g_array_new(false, false, sizeof(struct page_run)),
        .owed_runs = owed_runs,
        .repeats = repeats,
        .page_size = (uint64_t)getpagesize(),
        .entries = entries,
    };
    for (unsigned i = 0; mappings && i < mappings->len; i++) {
        const struct map_entry *mapping = &g_array_index(mappings, struct map_entry, i);
        uint64_t start = mapping->start;
        if (!mapping->residence.bytes) /* as for hugetlbfs too, which RSS leaves out */
            continue;
        if (is_too_sparse(mapping)) {
            add_run(search.runs,
                    (struct page_run){start, start + mapping->residence.bytes, mapping});
            continue;
        }
        search_mapping(&search, mapping);
        if (given && mapping_is_anonymous(mapping) && mapping->residence.shared_bytes)
            give_what_is_owed(&search, mapping);
    }
    g_array_append_vals(search.runs, owed_runs->data, owed_runs->len);
    array_sort_ascending(search.runs, offsetof(struct page_run, start));
    return search.runs;
}
