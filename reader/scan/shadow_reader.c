#include "reader/scan/shadow_reader.h"

#include <stdlib.h>

#include "reader/base/containers.h"
#include "reader/base/order.h"
#include "reader/scan/graph/large_array.h"
#include "ringbuf/format/mode.h"
#include "ringbuf/format/shadow.h"

enum {
    LEAF_SLOTS = 1 << SHADOW_LEAF_BITS,
    NODE_LINKS = 1 << SHADOW_NODE_BITS,
    /* They cover 126 GiB, and their blocks can be numbered in 32 bits. */
    MOST_LEAVES = (1 << 22) - (1 << 16),
};

struct leaf {
    uint64_t span; /* its first slot's number, without the plane */
    uint64_t plane;
    uint64_t address;
};

/* A row, and the size if that row is a range's; else 0. */
struct known_kind {
    uint64_t row, size;
    uint32_t id; /* NO_BLOCK if the row is not of this ledger */
};

struct listing {
    const struct subject *subject;
    ring_row_id first_row;
    GArray *leaves; /* by span, and then by plane */
    struct block_list *blocks;
    GHashTable *kinds;   /* struct known_kind, of ranges */
    uint32_t *row_kinds; /* of the other rows: the id plus one, or 0 */
    size_t row_count;
};

static const struct ring_ledger *ledger_of(const struct ring_reader *reader)
{
    const struct ring_view *view = &reader->file->view;
    return ring_view_entry(view, view->header->ledger, sizeof(struct ring_ledger));
}

bool shadow_check_usable(const struct ring_reader *reader, GError **error)
{
    const struct ring_header *header = reader->file->view.header;
    const struct ring_ledger *ledger = ledger_of(reader);
    enum trace_mode mode = ring_mode(header);
    if (reader->process->untraced)
        return fail(error, "its allocator calls are not traced");
    if (header->missed_calls || header->bypass)
        return fail(error, "some of its allocator calls are not traced");
    if (!mode_sees_every_call(mode))
        return fail(error,
                    "it is in %s mode, and only full, events and heap mode follow each block",
                    trace_mode_name(mode));
    if (!ledger || ledger->closed_ns)
        return fail(error, "it has been in a mode that does not follow each block; heap mode would "
                           "start a new list of them");
    if (ledger->missed_allocations)
        return fail(error, "its ledger lacks some blocks, which may be the lost ones");
    return true;
}

bool shadow_lacks_blocks(const struct subject *subject)
{
    const struct ring_ledger *ledger = ledger_of(subject->reader);
    return !ledger || !ledger->is_from_start ||
           subject->reader->file->view.checked.identity.forked_from ||
           subject->reader->file->view.checked.is_attached;
}

uint64_t shadow_live_bytes(const struct ring_reader *reader)
{
    const struct ring_ledger *ledger = ledger_of(reader);
    int64_t level = ledger && !ledger->closed_ns ? ledger->level : 0;
    return (uint64_t)MAX(level, 0);
}

static bool find_leaves(struct listing *listing, uint64_t node, unsigned level, uint64_t number)
{
    if (!level) {
        struct leaf leaf = {number % (UINT64_C(1) << SHADOW_PLANE_SHIFT),
                            number >> SHADOW_PLANE_SHIFT, node};
        g_array_append_val(listing->leaves, leaf);
        return listing->leaves->len <= MOST_LEAVES;
    }
    g_autofree uint64_t *links = g_new(uint64_t, NODE_LINKS);
    if (!subject_read(listing->subject, node, links, NODE_LINKS * sizeof *links))
        return false;
    unsigned shift = SHADOW_LEAF_BITS + (level - 1) * SHADOW_NODE_BITS;
    for (uint64_t i = 0; i < NODE_LINKS; i++)
        if (links[i] && !find_leaves(listing, links[i], level - 1, number | i << shift))
            return false;
    return true;
}

static int compare_leaves(const void *left, const void *right)
{
    const struct leaf *a = left, *b = right;
    return a->span != b->span ? larger_first(b->span, a->span) : larger_first(b->plane, a->plane);
}

static uint32_t add_kind(struct listing *listing, const struct known_kind *wanted)
{
    struct ring_reader *reader = listing->subject->reader;
    uint64_t offset = wanted->row * RING_ROW_UNIT, within = offset % RING_TABLE_UNIT;
    const char *entry = ring_view_entry(&reader->file->view, offset / RING_TABLE_UNIT,
                                        within + sizeof(struct ring_row));
    if (!entry || wanted->row < listing->first_row)
        return NO_BLOCK;
    struct ring_row_key key = ring_row_key_unpack(((const struct ring_row *)(entry + within))->key);
    struct block_kind kind = {
        .size = key.is_range ? wanted->size : key.size,
        .stack = key.stack,
        .first_seen = key.stack,
    };
    g_array_append_val(listing->blocks->kinds, kind);
    return listing->blocks->kinds->len - 1;
}

static inline uint32_t kind_id(struct listing *listing, ring_row_id row, uint64_t size)
{
    struct known_kind wanted = {.row = row, .size = size};
    if (G_LIKELY(!size && row < listing->row_count)) {
        if (G_UNLIKELY(!listing->row_kinds[row]))
            listing->row_kinds[row] = add_kind(listing, &wanted) + 1;
        return listing->row_kinds[row] - 1;
    }
    struct known_kind *known = g_hash_table_lookup(listing->kinds, &wanted);
    if (!known) {
        wanted.id = add_kind(listing, &wanted);
        known = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(listing->kinds, known);
    }
    return known->id;
}

/* `slots` gets two more, from the plane's next leaf, if a range's size runs on into that. */
static bool read_leaf(const struct listing *listing, const struct leaf *leaf, uint32_t *slots)
{
    if (!subject_read(listing->subject, leaf->address, slots, LEAF_SLOTS * sizeof *slots))
        return false;
    slots[LEAF_SLOTS] = slots[LEAF_SLOTS + 1] = 0;
    if (!((slots[LEAF_SLOTS - 2] | slots[LEAF_SLOTS - 1]) & SHADOW_IS_RANGE))
        return true;
    struct leaf wanted = {leaf->span + LEAF_SLOTS, leaf->plane, 0};
    const struct leaf *next = bsearch(&wanted, listing->leaves->data, listing->leaves->len,
                                      sizeof wanted, compare_leaves);
    return !next ||
           subject_read(listing->subject, next->address, slots + LEAF_SLOTS, 2 * sizeof *slots);
}

static void list_leaf(struct listing *listing, const struct leaf *leaf, const uint32_t *slots)
{
    /* Without a branch for each slot, which no processor could predict. */
    uint16_t used[LEAF_SLOTS];
    size_t used_count = 0;
    for (size_t i = 0; i < LEAF_SLOTS; i++) {
        used[used_count] = (uint16_t)i;
        used_count += shadow_is_entry(slots[i]);
    }
    struct block_list *blocks = listing->blocks;
    for (size_t i = 0; i < used_count; i++) {
        const uint32_t *slot = &slots[used[i]];
        bool is_range = *slot & SHADOW_IS_RANGE;
        if (is_range && !(slot[1] & slot[2] & SHADOW_IS_SIZE))
            continue;
        uint32_t kind = kind_id(listing, shadow_entry_row(*slot),
                                is_range ? shadow_size_from(slot[1], slot[2]) : 0);
        blocks->addresses[blocks->count] =
            ((leaf->span + used[i]) << SHADOW_OFFSET_BITS | (*slot & SHADOW_OFFSET_MASK))
            << (SHADOW_GRANULE_BITS - SHADOW_OFFSET_BITS);
        blocks->kind_ids[blocks->count] = kind;
        blocks->count += kind != NO_BLOCK;
    }
}

/* Puts in order the blocks from `first` on, which several planes have given for one span. */
static void order_span(struct block_list *blocks, uint32_t first, uint64_t span)
{
    enum { UNIT_BITS = SHADOW_GRANULE_BITS - SHADOW_OFFSET_BITS };
    uint32_t kinds[LEAF_SLOTS << SHADOW_OFFSET_BITS] = {0}; /* plus one */
    uint64_t start = span << SHADOW_GRANULE_BITS;
    for (uint32_t block = first; block < blocks->count; block++)
        kinds[(blocks->addresses[block] - start) >> UNIT_BITS] = blocks->kind_ids[block] + 1;
    blocks->count = first;
    for (uint64_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (kinds[i]) {
            blocks->addresses[blocks->count] = start + (i << UNIT_BITS);
            blocks->kind_ids[blocks->count++] = kinds[i] - 1;
        }
    }
}

static bool list_leaves(struct listing *listing)
{
    struct block_list *blocks = listing->blocks;
    const struct leaf *leaves = (const void *)listing->leaves->data;
    size_t count = listing->leaves->len;
    blocks->addresses = LARGE_ARRAY(uint64_t, count * LEAF_SLOTS);
    blocks->kind_ids = LARGE_ARRAY(uint32_t, count * LEAF_SLOTS);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t first_block = blocks->count;
        for (; end < count && leaves[end].span == leaves[first].span; end++) {
            uint32_t slots[LEAF_SLOTS + 2];
            if (!read_leaf(listing, &leaves[end], slots))
                return false;
            list_leaf(listing, &leaves[end], slots);
        }
        if (end - first > 1)
            order_span(blocks, first_block, leaves[first].span);
    }
    return true;
}

bool shadow_read_blocks(const struct subject *subject, struct block_list *blocks, GError **error)
{
    *blocks = (struct block_list){.kinds = g_array_new(false, false, sizeof(struct block_kind))};
    const struct ring_ledger *ledger = ledger_of(subject->reader);
    if (!shadow_check_usable(subject->reader, error) || !ledger)
        return false;
    g_autoptr(GArray) leaves = g_array_new(false, false, sizeof(struct leaf));
    g_autoptr(GHashTable) kinds =
        g_hash_table_new_full(hash_two_words, same_two_words, g_free, NULL);
    size_t row_count =
        MIN(subject->reader->file->view.header->tables_used, RING_MAX_TABLE_SIZE) / RING_ROW_UNIT;
    g_autofree uint32_t *row_kinds = g_new0(uint32_t, row_count);
    struct listing listing = {subject, ledger->first_row, leaves,   blocks,
                              kinds,   row_kinds,         row_count};
    bool is_whole = find_leaves(&listing, ledger->shadow, SHADOW_NODE_LEVELS, 0);
    if (leaves->len > MOST_LEAVES)
        return fail(error, "its blocks are spread over more than 126 GiB");
    g_array_sort(leaves, compare_leaves);
    return (is_whole && list_leaves(&listing)) ||
           (subject_check_alive(subject, error) && fail(error, "its list of blocks is damaged"));
}
