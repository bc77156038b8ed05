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

struct search {
    const struct process_memory *memory;
    GHashTable *given;
    struct cell *recent;
    GArray *runs;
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

GHashTable *given_pages_new(void)
{
    return g_hash_table_new_full(hash_cell, is_same_cell, g_free, NULL);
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
        search->recent = set_intern(search->given, &key, sizeof key);
    uint64_t bit = UINT64_C(1) << page % CELL_PAGES;
    bool is_new = !(search->recent->given & bit);
    search->recent->given |= bit;
    return is_new;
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
            if (!is_shared || !search->given || take_shared_page(search, mapping, address, entry))
                add_run(search->runs, (struct page_run){address, address + page, mapping});
        }
    }
}

GArray *page_runs_read(const struct process_memory *memory, const GArray *mappings,
                       GHashTable *given)
{
    g_autofree uint64_t *entries = g_new(uint64_t, PAGES_AT_ONCE);
    struct search search = {
        .memory = memory,
        .given = given,
        .runs = g_array_new(false, false, sizeof(struct page_run)),
        .page_size = (uint64_t)getpagesize(),
        .entries = entries,
    };
    for (unsigned i = 0; mappings && i < mappings->len; i++) {
        const struct map_entry *mapping = &g_array_index(mappings, struct map_entry, i);
        uint64_t start = mapping->start;
        if (!mapping->residence.bytes) /* as for hugetlbfs too, which RSS leaves out */
            continue;
        if (is_too_sparse(mapping))
            add_run(search.runs,
                    (struct page_run){start, start + mapping->residence.bytes, mapping});
        else
            search_mapping(&search, mapping);
    }
    return search.runs;
}
