#include "reader/scan/roots.h"

#include <unistd.h>

#include "reader/base/containers.h"
#include "reader/scan/glibc_heap.h"
#include "reader/scan/loaded_modules.h"
#include "reader/scan/pointers.h"
#include "reader/symbols/ranges.h"

/* Where a block begins that glibc has mapped by itself, if it has no special alignment. */
enum { MAPPED_BLOCK_OFFSET = 16 };

struct root_search {
    struct snapshot *snapshot;
    struct pointer_search pointers;
    uint32_t region;
    bool in_c_library;
    GArray *free_chunks; /* ranges */
};

static void take_root(void *state, uint64_t address, uint64_t word, uint32_t block)
{
    const struct root_search *search = state;
    const struct block_list *blocks = &search->snapshot->blocks;
    struct address_range target = {blocks->addresses[block], block_end(blocks, block)};
    if ((search->in_c_library && glibc_points_to_next_chunk(word, target)) ||
        ranges_find(search->free_chunks, address))
        return;
    struct root root = {address, search->region, block};
    /* An allocator's region is read whole, since it may have more gaps than pages. */
    if (block_index_find(&search->snapshot->index, address) == NO_BLOCK)
        g_array_append_val(search->snapshot->roots, root);
}

/* Such a block has its pages to itself, and a realloc may have left pointers in the last. */
static bool is_mapped_alone(const struct block_list *blocks, uint32_t block)
{
    return blocks->addresses[block] % (uint64_t)getpagesize() == MAPPED_BLOCK_OFFSET;
}

static void search_between_blocks(struct root_search *search, const struct region *region)
{
    const struct block_list *blocks = &search->snapshot->blocks;
    bool is_private_file = region->mapping->inode && !region->mapping->is_shared;
    uint64_t at = region->start, page = (uint64_t)getpagesize();
    uint32_t block = block_list_first_from(blocks, at);
    if (block)
        at = MAX(at, block_end(blocks, block - 1));
    for (; block < blocks->count && blocks->addresses[block] < region->end; block++) {
        /* Small blocks show an allocator whose memory was not recognised. */
        if (block + 1 < blocks->count &&
            blocks->addresses[block + 1] - blocks->addresses[block] < page) {
            search->snapshot->is_cautious = true;
            break;
        }
        find_pointers(&search->pointers, at, blocks->addresses[block], is_private_file);
        at = block_end(blocks, block);
        if (is_mapped_alone(blocks, block) && !search->snapshot->subject.guide.allocator_modules[0])
            at = (at + page - 1) / page * page;
    }
    find_pointers(&search->pointers, at, region->end, is_private_file);
}

static bool may_hold_pointers(const struct map_entry *mapping)
{
    if (!mapping->is_readable || g_str_has_prefix(mapping->name, "[v"))
        return false;
    /* Reading a device's memory may have effects. */
    if (g_str_has_prefix(mapping->name, "/dev/") && !g_str_has_prefix(mapping->name, "/dev/zero") &&
        !g_str_has_prefix(mapping->name, "/dev/shm/"))
        return false;
    return mapping->is_writable || !mapping->is_shared;
}

static bool is_module_code(const struct subject *subject, const struct region *region)
{
    return region->role == REGION_PROGRAM && !region->mapping->is_writable &&
           region->mapping->inode && loaded_module_at(subject->modules, region->start);
}

static void search_region(struct root_search *search, const struct region *region)
{
    const struct subject *subject = &search->snapshot->subject;
    if (!may_hold_pointers(region->mapping) || is_module_code(subject, region))
        return;
    search->in_c_library = region->role == REGION_GLOBALS &&
                           &g_array_index(subject->modules, struct loaded_module, region->owner) ==
                               loaded_module_at(subject->modules, subject->guide.c_library);
    if (region->role == REGION_ALLOCATOR)
        find_pointers(&search->pointers, region->start, region->end, false);
    else
        search_between_blocks(search, region);
}

static bool is_main_heap(const struct region *region)
{
    return region->role == REGION_ALLOCATOR && g_str_equal(region->mapping->name, "[heap]");
}

/* A fork leaves the main heap in several mappings. */
static void list_free_chunks(struct root_search *search)
{
    struct snapshot *snapshot = search->snapshot;
    struct address_range heap = {0};
    FOR_EACH (const struct region, region, snapshot->regions)
        if (is_main_heap(region))
            heap = (struct address_range){heap.start ? heap.start : region->start, region->end};
    if (heap.start && !glibc_heap_list_free(&snapshot->subject, heap, search->free_chunks))
        snapshot->is_cautious = true;
    ranges_sort(search->free_chunks);
}

static void add_loose_root(struct snapshot *snapshot, uint32_t thread, uint64_t word)
{
    struct loose_root root = {thread, block_index_find(&snapshot->index, word)};
    if (root.block != NO_BLOCK)
        g_array_append_val(snapshot->loose_roots, root);
}

static void search_registers(struct snapshot *snapshot, uint32_t index)
{
    const struct scanned_thread *thread =
        &g_array_index(snapshot->threads, struct scanned_thread, index);
    for (unsigned i = 0; i < DWARF_REGISTER_COUNT; i++)
        if (thread->live_registers >> i & 1)
            add_loose_root(snapshot, index, thread->registers[i]);
    /* A stack and a descriptor may be in blocks. */
    add_loose_root(snapshot, index, thread->stack_pointer);
    add_loose_root(snapshot, index, thread->thread_pointer);
    uint64_t vectors[VECTOR_REGISTERS_MAX_SIZE / sizeof(uint64_t)];
    size_t size = thread->is_between_calls ? 0 : registers_get_vectors(thread->tid, vectors);
    for (size_t i = 0; i < size / sizeof *vectors; i++)
        add_loose_root(snapshot, index, vectors[i]);
}

static void search_arguments(struct snapshot *snapshot)
{
    const struct subject *subject = &snapshot->subject;
    uint64_t lane = subject_word(subject, subject->guide.newest_lane);
    for (unsigned count = 0; lane && count < LONGEST_LIST; count++) {
        add_loose_root(snapshot, THREADS_ARGUMENT,
                       subject_word(subject, lane + subject->guide.lane_argument));
        lane = subject_word(subject, lane + subject->guide.lane_next);
    }
}

static bool passes_through(const struct trace *trace, uint32_t stack,
                           const struct loaded_module *wanted)
{
    for (; stack != NO_STACK; stack = trace_stack(trace, stack).caller) {
        uint32_t id = trace_frame(trace, trace_stack(trace, stack).frame)->module;
        const struct module *module = id == NO_ID ? NULL : trace_module(trace, id);
        if (module && (wanted->build_id ? g_strcmp0(module->build_id, wanted->build_id) == 0
                                        : g_str_equal(module->path, wanted->path)))
            return true;
    }
    return false;
}

static void keep_own_of(struct snapshot *snapshot, uint64_t allocators_code)
{
    const struct subject *subject = &snapshot->subject;
    const struct block_list *blocks = &snapshot->blocks;
    const struct loaded_module *allocator = loaded_module_at(subject->modules, allocators_code);
    const struct region *data =
        allocator ? regions_find(snapshot->regions, allocator->data_start) : NULL;
    if (!data || data->role != REGION_ALLOCATOR)
        return;
    g_autofree bool *is_own = g_new(bool, blocks->kinds->len);
    for (guint i = 0; i < blocks->kinds->len; i++)
        is_own[i] = passes_through(
            subject->reader->translator.trace,
            subject_stack(subject, g_array_index(blocks->kinds, struct block_kind, i).stack),
            allocator);
    for (uint32_t block = 0; block < blocks->count; block++)
        if (is_own[blocks->kind_ids[block]])
            add_loose_root(snapshot, ALLOCATORS_OWN, blocks->addresses[block]);
}

void keep_allocators_own(struct snapshot *snapshot)
{
    for (size_t i = 0; i < GUIDE_FOREIGN_MODULES; i++)
        keep_own_of(snapshot, snapshot->subject.guide.allocator_modules[i]);
}

void find_roots(struct snapshot *snapshot, bool heap_has_strangers)
{
    g_autofree uint64_t *buffer = g_malloc(POINTER_BUFFER_SIZE);
    g_autoptr(GArray) free_chunks = ranges_new();
    struct root_search search = {
        .snapshot = snapshot,
        .pointers = {snapshot->subject.memory, &snapshot->index, buffer, take_root, &search},
        .free_chunks = free_chunks,
    };
    bool break_has_strangers = heap_has_strangers || snapshot->subject.guide.program_moves_break;
    if (break_has_strangers)
        list_free_chunks(&search);
    for (; search.region < snapshot->regions->len; search.region++) {
        const struct region *region =
            &g_array_index(snapshot->regions, struct region, search.region);
        if (region->role == REGION_TRACER || region->role == REGION_DEAD_STACK ||
            (region->role == REGION_ALLOCATOR &&
             !(is_main_heap(region) ? break_has_strangers : heap_has_strangers)))
            continue;
        guint before = snapshot->roots->len;
        search_region(&search, region);
        snapshot->is_cautious |= region->role == REGION_ALLOCATOR && !is_main_heap(region) &&
                                 snapshot->roots->len > before;
    }
    for (uint32_t i = 0; i < snapshot->threads->len; i++)
        search_registers(snapshot, i);
    search_arguments(snapshot);
    snapshot->is_cautious |= subject_has_pymalloc(&snapshot->subject);
}
