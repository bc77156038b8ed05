#include "preload/lifecycle/runtime_blocks.h"

#include "preload/ledger/ledger.h"
#include "preload/lifecycle/careful_reader.h"
#include "preload/loader/lookup.h"
#include "preload/stacks/modules.h"
#include "ringbuf/write/tables.h"

enum {
    /* These limit the time that an exit takes. What is not found counts as the program's. */
    MOST_BLOCKS = 4096,
    MOST_GUESSES = 512,

    /* Larger blocks are buffers. Their unwritten parts may have stale pointers to lost blocks. */
    LARGEST_CXX_OBJECT = 2048,
    LARGEST_UNCLEARED_C_OBJECT = 1000,

    WORDS_AT_ONCE = 512,
    FEWEST_FACETS = 26,
    MOST_FACETS = LARGEST_CXX_OBJECT / sizeof(uintptr_t),
};

struct block {
    uintptr_t address;
    uint64_t size;
    ring_ref stack;
    uint8_t call;
};

/* How what a std::locale points to begins, in libstdc++ and in libc++. */
union locale {
    struct {
        uintptr_t references, facets, facet_count, caches, names;
    } gnu;
    struct {
        uintptr_t methods, references, first_facet, end_of_facets;
    } llvm;
};

/* Static, since the exit may come on a small stack. */
static struct {
    atomic_bool is_under_way;
    bool has_recorded;
    const struct ring_ledger *ledger;
    struct careful_reader reader;
    struct runtime_data runtime;
    uintptr_t open_files;
    size_t guesses, count, followed;
    struct block blocks[MOST_BLOCKS];
} search;

static bool may_be_pointer(uintptr_t word)
{
    return word > UINT16_MAX && (uint64_t)word >> 48 == 0 && word % sizeof word == 0;
}

static bool find_in_slot(uint64_t number, uintptr_t address, struct block *block)
{
    const volatile uint32_t *slot = shadow_slot(number);
    uint32_t entry = slot ? *slot : 0;
    if (!shadow_is_entry(entry) || (entry & SHADOW_OFFSET_MASK) != shadow_offset_of(address) ||
        shadow_entry_row(entry) < search.ledger->first_row)
        return false;
    struct ring_row_key key = ring_row_key_unpack(row_at(shadow_entry_row(entry))->key);
    *block = (struct block){address, key.size, key.stack, key.call};
    if (!key.is_range)
        return true;
    const uint32_t *low = shadow_slot(number + 1), *high = shadow_slot(number + 2);
    block->size = low && high ? shadow_size_from(*low, *high) : 0;
    return block->size != 0;
}

/* Only by its start: the allocator's own pointers lead into the ends of blocks. */
static bool find_block(uintptr_t address, struct block *block)
{
    return may_be_pointer(address) &&
           (find_in_slot(shadow_slot_number(SHADOW_MAIN_PLANE, address), address, block) ||
            find_in_slot(shadow_number_by_offset(address), address, block));
}

static bool was_allocated_by_runtime(const struct block *block)
{
    if (!block->stack)
        return false;
    const struct ring_stored_stack *part = ring_table_at(&process->ring, block->stack);
    uint32_t depth = part->depth;
    while (depth && part->kept >= depth) {
        ring_ref base = part->base;
        if (!base) /* only on a scratch ring */
            return false;
        part = ring_table_at(&process->ring, base);
    }
    uint32_t innermost = depth ? part->frames[depth - 1 - part->kept] : 0;
    if (innermost < FRAME_KIND_COUNT)
        return false;
    const struct ring_frame *frame = ring_table_at(&process->ring, innermost);
    return frame->kind == FRAME_RETURN && module_at((const void *)(uintptr_t)frame->address) ==
                                              module_at((void *)search.runtime.variables.start);
}

static void add_block(const struct block *block)
{
    for (size_t i = 0; i < search.count; i++)
        if (search.blocks[i].address == block->address)
            return;
    if (search.count < MOST_BLOCKS)
        search.blocks[search.count++] = *block;
}

/* A locale owns the program's facets too. libc only borrows, as in `strtok` and `on_exit`. */
static void take_pointer(uintptr_t word)
{
    enum { COLOUR_OF_TREE_NODE = 1 }; /* as `tsearch` keeps it */
    struct block block;
    if (find_block(word & ~(uintptr_t)COLOUR_OF_TREE_NODE, &block) &&
        (search.runtime.kind != RUNTIME_C || was_allocated_by_runtime(&block)))
        add_block(&block);
}

/* From the end, where a runtime that is linked in has its variables. */
static void take_words(struct address_range range, uintptr_t *buffer, void (*take)(uintptr_t word))
{
    uintptr_t first = (range.start + sizeof first - 1) / sizeof first;
    for (uintptr_t end = (range.start + range.size) / sizeof end; end > first;) {
        size_t count = end - first < WORDS_AT_ONCE ? end - first : WORDS_AT_ONCE;
        end -= count;
        if (!careful_read(&search.reader, end * sizeof end, buffer, count * sizeof end))
            return;
        while (count--)
            take(buffer[count]);
    }
}

static void take_contents(struct address_range range)
{
    static uintptr_t buffer[WORDS_AT_ONCE];
    take_words(range, buffer, take_pointer);
}

static void follow_new_blocks(void)
{
    while (search.followed < search.count) {
        const struct block *block = &search.blocks[search.followed++];
        bool is_uncleared_c = search.runtime.kind == RUNTIME_C && block->call != CALL_CALLOC;
        if (block->size <= (is_uncleared_c ? LARGEST_UNCLEARED_C_OBJECT : LARGEST_CXX_OBJECT))
            take_contents((struct address_range){block->address, block->size});
    }
}

static bool guess_locale(uintptr_t address, union locale *locale)
{
    return search.guesses++ < MOST_GUESSES &&
           careful_read(&search.reader, address, locale, sizeof *locale);
}

static bool is_facet_count(uintptr_t count)
{
    return count >= FEWEST_FACETS && count <= MOST_FACETS;
}

static bool is_gnu_locale(const union locale *locale)
{
    return is_facet_count(locale->gnu.facet_count) && may_be_pointer(locale->gnu.facets) &&
           may_be_pointer(locale->gnu.caches) && may_be_pointer(locale->gnu.names);
}

static bool is_locale(const struct block *block)
{
    union locale locale;
    if (block->size == sizeof locale.gnu)
        return guess_locale(block->address, &locale) && is_gnu_locale(&locale);
    /* libc++'s has room for the standard facets within itself. */
    return block->size / sizeof(uintptr_t) - FEWEST_FACETS < FEWEST_FACETS &&
           guess_locale(block->address, &locale) && may_be_pointer(locale.llvm.first_facet) &&
           is_facet_count((locale.llvm.end_of_facets - locale.llvm.first_facet) /
                          sizeof(uintptr_t));
}

/* libstdc++ fills a locale's caches at their first use, which may come after a fork. */
static void take_caches_of_older_locale(uintptr_t word)
{
    const struct ring_header *header = process->ring.header;
    bool has_older_blocks =
        header->identity.forked_from || header->is_attached || !search.ledger->is_from_start;
    union locale locale;
    if (has_older_blocks && may_be_pointer(word) && !module_at((const void *)word) &&
        guess_locale(word, &locale) && is_gnu_locale(&locale))
        take_contents(
            (struct address_range){locale.gnu.caches, locale.gnu.facet_count * sizeof word});
}

static void take_cxx_variable(uintptr_t word)
{
    struct block block;
    if (!find_block(word, &block))
        take_caches_of_older_locale(word);
    else if (search.runtime.kind == RUNTIME_CXX || is_locale(&block))
        add_block(&block);
}

static void take_cxx_variables(struct address_range range)
{
    static uintptr_t buffer[WORDS_AT_ONCE];
    take_words(range, buffer, take_cxx_variable);
}

/* The loader moves those that an executable names into that. */
static void take_standard_streams(void)
{
    static const char names[][sizeof "_ZNSt3__15wcoutE"] = {
        "_ZSt3cin",        "_ZSt4cout",        "_ZSt4cerr",        "_ZSt4clog",
        "_ZSt4wcin",       "_ZSt5wcout",       "_ZSt5wcerr",       "_ZSt5wclog",
        "_ZNSt3__13cinE",  "_ZNSt3__14coutE",  "_ZNSt3__14cerrE",  "_ZNSt3__14clogE",
        "_ZNSt3__14wcinE", "_ZNSt3__15wcoutE", "_ZNSt3__15wcerrE", "_ZNSt3__15wclogE",
    };
    struct symbol_table table = symbol_table_of(first_module());
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const ElfW(Sym) *stream = symbol_table_entry(&table, names[i]);
        if (stream)
            take_cxx_variables(
                (struct address_range){table.bias + stream->st_value, stream->st_size});
    }
}

static void search_cxx_runtime(struct runtime_data runtime)
{
    if (runtime.kind == RUNTIME_C)
        return;
    search.runtime = runtime;
    take_cxx_variables(runtime.variables);
    if (runtime.kind == RUNTIME_CXX)
        take_standard_streams();
    follow_new_blocks();
}

/* libc is never unloaded. It lists all open files, but those are the program's to close. */
static void search_c_library(struct runtime_data runtime)
{
    if (runtime.kind != RUNTIME_C || !search.open_files)
        return;
    search.runtime = runtime;
    const volatile uintptr_t *words = (const uintptr_t *)runtime.variables.start;
    for (size_t i = 0; i < runtime.variables.size / sizeof *words; i++) {
        uintptr_t word = words[i];
        if (word && (uintptr_t)&words[i] != search.open_files)
            take_pointer(word);
    }
    follow_new_blocks();
}

static void find_blocks(void)
{
    ring_ref ledger = process->ring.header->ledger;
    search.count = search.followed = search.guesses = 0;
    search.ledger = ledger ? ring_table_at(&process->ring, ledger) : NULL;
    if (!search.ledger || search.ledger->closed_ns ||
        (!search.ledger->level && !process_has_threads()))
        return;
    search.open_files = (uintptr_t)c_library_symbol("_IO_list_all");
    modules_visit_runtimes(search_cxx_runtime);
    modules_visit_runtimes(search_c_library);
    careful_reader_close(&search.reader);
}

void runtime_blocks_record(struct lane *lane)
{
    if (atomic_exchange(&search.is_under_way, true))
        return;
    find_blocks();
    if (search.has_recorded)
        ring_lane_write(&lane->writer, &(struct ring_general_record){.kind = RING_RUNTIME_HOLDS});
    for (size_t i = 0; i < search.count; i++)
        ring_lane_write(&lane->writer, &(struct ring_general_record){
                                           .kind = RING_RUNTIME_HOLDS,
                                           .words = {1, search.blocks[i].size},
                                           .stack.stored = search.blocks[i].stack,
                                       });
    search.has_recorded = search.count != 0;
    search.is_under_way = false;
}
