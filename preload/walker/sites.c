#include "preload/walker/sites.h"

#include "preload/walker/host.h"
#include "ringbuf/system/invariant.h"

/* Outgrown tables are never freed, so there are few of them while they are small. */
enum { FIRST_SLOT_COUNT = 256, QUADRUPLE_BELOW = 256 << 10 };

/* Pages whose numbers are equal modulo the number of lists share one. */
enum { SLOTS_PER_PAGE_LIST = 16 };

/* One slot, which stays empty, so that a process that never walks needs no table. */
static union {
    struct site_table table;
    char room[sizeof(struct site_table) + sizeof(struct site_slot)];
} empty;

struct site_table *_Atomic sites_table = &empty.table;

void sites_start_process(void)
{
    atomic_store(&empty.table.growing, false);
    atomic_store(&empty.table.successor, NULL);
    atomic_store(&sites_table, &empty.table);
}

/* The same address has another id as an interrupted instruction than as a return address. */
static uintptr_t interrupted_key(uintptr_t pc)
{
    return ~pc;
}

static uintptr_t address_in(uintptr_t key)
{
    return (intptr_t)key < 0 ? interrupted_key(key) : key;
}

static size_t page_list_count(const struct site_table *table)
{
    return (table->mask + 1) / SLOTS_PER_PAGE_LIST;
}

static _Atomic uint32_t *page_list(const struct site_table *table, uintptr_t page)
{
    return &table->first_of_page[page & (page_list_count(table) - 1)];
}

static struct site_slot *list_by_page(struct site_table *table, struct site_slot *slot,
                                      uintptr_t key)
{
    _Atomic uint32_t *list = page_list(table, address_in(key) / SMALLEST_PAGE);
    uint32_t index = (uint32_t)(slot - table->slots);
    uint32_t first = atomic_load(list);
    do
        table->next_of_page[index] = first;
    while (!atomic_compare_exchange_weak(list, &first, index + 1));
    return slot;
}

/* NULL if the table is too full. Some slots always stay empty, so that every search ends. */
static struct site_slot *claim_slot(struct site_table *table, uintptr_t key)
{
    for (size_t index = sites_hash(key);; index++) {
        struct site_slot *slot = &table->slots[index & table->mask];
        uintptr_t found = atomic_load(&slot->key);
        if (found == 0) {
            if (atomic_fetch_add(&table->used, 1) >= table->mask - table->mask / 8) {
                atomic_fetch_sub(&table->used, 1);
                return NULL;
            }
            if (atomic_compare_exchange_strong(&slot->key, &found, key))
                return list_by_page(table, slot, key);
            atomic_fetch_sub(&table->used, 1);
        }
        if (found == key)
            return slot;
    }
}

static void copy_slot(struct site_slot *slot, struct site_table *to)
{
    uint64_t bits = atomic_load(&slot->bits);
    struct site_slot *copy = bits ? claim_slot(to, atomic_load(&slot->key)) : NULL;
    if (!copy)
        return;
    atomic_store(&copy->bits, bits);
    /* sites_forget clears the original first. Either it finds the copy, or we see its work. */
    if (atomic_load(&slot->bits) != bits)
        atomic_store(&copy->bits, 0);
}

static struct site_table *new_table(size_t count)
{
    size_t links = count + count / SLOTS_PER_PAGE_LIST;
    struct site_table *table = walker_host_memory(sizeof *table + count * sizeof *table->slots +
                                                  links * sizeof *table->next_of_page);
    if (table) {
        table->mask = count - 1;
        table->next_of_page = (uint32_t *)&table->slots[count];
        table->first_of_page = (_Atomic uint32_t *)&table->next_of_page[count];
    }
    return table;
}

/* One thread copies, while the others use the old table. What they add may be learnt twice. */
static void grow(struct site_table *table)
{
    if (atomic_exchange(&table->growing, true))
        return;
    size_t old_count = table->mask + 1;
    size_t count = old_count * (old_count < QUADRUPLE_BELOW ? 4 : 2);
    if (count < FIRST_SLOT_COUNT)
        count = FIRST_SLOT_COUNT;
    struct site_table *successor = new_table(count);
    if (!successor) {
        atomic_store(&table->growing, false);
        return;
    }
    atomic_store(&table->successor, successor);
    for (size_t i = 0; i < old_count; i++)
        copy_slot(&table->slots[i], successor);
    atomic_store(&sites_table, successor);
}

static union site store(uintptr_t key, struct rule rule, uint32_t id)
{
    INVARIANT(key != 0 && id != 0); /* either would read as an empty slot */
    union site site = {.rule = rule, .id = id};
    struct site_table *table = atomic_load(&sites_table);
    if (atomic_load(&table->used) >= table->mask / 2) {
        grow(table);
        table = atomic_load(&sites_table);
    }
    struct site_slot *slot = claim_slot(table, key);
    if (slot)
        atomic_store(&slot->bits, site.bits);
    return site;
}

union site sites_learn(struct unwinder *unwinder, uintptr_t pc)
{
    bool is_entry;
    struct rule rule = unwinder_learn(unwinder, pc, &is_entry);
    return store(pc, rule, walker_host_frame_id(pc, is_entry ? FRAME_EXACT : FRAME_RETURN));
}

union site sites_interrupted(uintptr_t pc)
{
    uintptr_t key = interrupted_key(pc);
    union site site = sites_find(key);
    if (site.bits != 0)
        return site;
    site = (union site){.rule.kind = RULE_GENERAL, .id = walker_host_frame_id(pc, FRAME_EXACT)};
    return key == 0 ? site : store(key, site.rule, site.id);
}

static void forget_in_list(struct site_table *table, uintptr_t page, uintptr_t start, uintptr_t end)
{
    for (uint32_t link = *page_list(table, page); link; link = table->next_of_page[link - 1]) {
        struct site_slot *slot = &table->slots[link - 1];
        uintptr_t key = atomic_load(&slot->key);
        /* A return address may be just past the end. */
        if (key - start <= end - start || interrupted_key(key) - start < end - start)
            atomic_store(&slot->bits, 0);
    }
}

void sites_forget(uintptr_t start, uintptr_t end)
{
    uintptr_t first_page = start / SMALLEST_PAGE;
    uintptr_t pages = end / SMALLEST_PAGE - first_page + 1;
    struct site_table *table = atomic_load(&sites_table);
    for (; table; table = atomic_load(&table->successor))
        for (size_t i = 0; i < pages && i < page_list_count(table); i++)
            forget_in_list(table, first_page + i, start, end);
}
