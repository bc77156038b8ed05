#include "config.h"

#include "reader/symbols/machine_code.h"

#include <string.h>

#include "reader/base/containers.h"
#include "reader/base/order.h"
#include "reader/symbols/branches.h"
#include "reader/symbols/unwind_table.h"

enum { BINARY, DEBUG, EMBEDDED, FILE_COUNT };
enum { WINDOW_BYTES = 8 << 10 };

struct section {
    uint64_t address, offset, size;
    bool is_code, has_stubs, has_slots;
    struct code_bytes window; /* what was read last */
};

struct machine_code {
    struct elf_file *files[FILE_COUNT];
    const uint8_t *image; /* all of the binary, if its path does not lead to it; else NULL */
    const struct branch_reader *reader;
    struct symbol_table *symbols;
    struct unwind_table unwind;
    GArray *sections;  /* struct section: those that are loaded */
    GHashTable *slots; /* an address in the GOT -> struct destination */
};

static struct section *section_at(const struct machine_code *code, uint64_t address)
{
    FOR_EACH (struct section, section, code->sections)
        if (address - section->address < section->size)
            return section;
    return NULL;
}

static void read_sections(struct machine_code *code)
{
    const struct elf_file *binary = code->files[BINARY];
    size_t names;
    if (elf_getshdrstrndx(binary->elf, &names) != 0)
        return;
    GElf_Shdr header;
    for (Elf_Scn *each = NULL; (each = elf_nextscn(binary->elf, each));) {
        const char *name =
            gelf_getshdr(each, &header) ? elf_strptr(binary->elf, names, header.sh_name) : NULL;
        if (!name || !(header.sh_flags & SHF_ALLOC) || header.sh_type == SHT_NOBITS ||
            header.sh_offset > binary->size || header.sh_size > binary->size - header.sh_offset)
            continue;
        struct section section = {
            .address = header.sh_addr,
            .offset = header.sh_offset,
            .size = header.sh_size,
            .is_code = header.sh_flags & SHF_EXECINSTR,
            .has_stubs = g_str_has_prefix(name, ".plt") || g_str_equal(name, ".iplt"),
            .has_slots = g_str_has_prefix(name, ".got"),
        };
        g_array_append_val(code->sections, section);
    }
}

static void read_slots(struct machine_code *code, Elf_Scn *relocations, const GElf_Shdr *header)
{
    Elf *elf = code->files[BINARY]->elf;
    Elf_Scn *table = elf_getscn(elf, header->sh_link);
    Elf_Data *entries = elf_getdata(relocations, NULL), *symbols = elf_getdata(table, NULL);
    GElf_Shdr table_header = {0};
    gelf_getshdr(table, &table_header);
    GElf_Rela entry;
    for (int i = 0; entries && gelf_getrela(entries, i, &entry); i++) {
        /* Pointers elsewhere may be changed by the program. */
        const struct section *home = section_at(code, entry.r_offset);
        if (!home || !home->has_slots)
            continue;
        uint32_t type = GELF_R_TYPE(entry.r_info);
        struct destination slot = {.kind = DESTINATION_UNKNOWN};
        GElf_Sym symbol;
        if (type == code->reader->relative)
            slot = (struct destination){DESTINATION_WITHIN, .address = (uint64_t)entry.r_addend};
        else if (type == code->reader->chosen_at_load)
            slot.kind = DESTINATION_LEAF;
        else if ((type == code->reader->jump_slot || type == code->reader->global_data) &&
                 gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol))
            slot.name = elf_strptr(elf, table_header.sh_link, symbol.st_name);
        if (slot.name)
            slot.kind = DESTINATION_IMPORTED;
        g_hash_table_insert(code->slots, GSIZE_TO_POINTER(entry.r_offset),
                            g_memdup2(&slot, sizeof slot));
    }
}

static const struct branch_reader *reader_for(const struct elf_file *binary)
{
    GElf_Ehdr header;
    if (!binary || !gelf_getehdr(binary->elf, &header))
        return NULL;
#ifdef HAVE_ZYDIS
    if (header.e_machine == EM_X86_64)
        return &x86_64_branches;
#endif
    return header.e_machine == EM_AARCH64 ? &aarch64_branches : NULL;
}

/* A deleted file is open through a process, which may end. Saved parts of one have no code. */
static bool keep_readable(struct machine_code *code)
{
    const struct elf_file *binary = code->files[BINARY];
    if (*binary->path && !g_str_has_prefix(binary->path, "/proc/"))
        return true;
    code->image = *binary->path ? (const uint8_t *)elf_rawfile(binary->elf, NULL) : NULL;
    return code->image;
}

struct machine_code *machine_code_new(struct search *search, const struct module *module)
{
    struct module_files found = search_module(search, module);
    elf_file_close(found.shared);
    struct machine_code *code = g_new(struct machine_code, 1);
    *code = (struct machine_code){
        .files = {found.binary, found.debug, found.embedded},
        .reader = reader_for(found.binary),
        .sections = g_array_new(false, false, sizeof(struct section)),
        .slots = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    code->symbols = symbol_table_new(code->files, code->reader ? FILE_COUNT : 0);
    if (!code->reader || !keep_readable(code)) {
        machine_code_free(code);
        return NULL;
    }
    code->unwind = unwind_table_read(found.binary);
    read_sections(code);
    GElf_Shdr header;
    for (Elf_Scn *each = NULL; (each = elf_nextscn(found.binary->elf, each));)
        if (gelf_getshdr(each, &header) && header.sh_type == SHT_RELA &&
            (header.sh_flags & SHF_ALLOC))
            read_slots(code, each, &header);
    for (int i = 0; i < FILE_COUNT; i++)
        elf_file_detach(code->files[i]);
    return code;
}

void machine_code_free(struct machine_code *code)
{
    if (!code)
        return;
    symbol_table_free(code->symbols);
    FOR_EACH (struct section, section, code->sections)
        g_free((void *)section->window.bytes);
    g_array_unref(code->sections);
    g_hash_table_unref(code->slots);
    for (int i = 0; i < FILE_COUNT; i++)
        elf_file_close(code->files[i]);
    g_free(code);
}

const struct symbol_table *machine_code_symbols(const struct machine_code *code)
{
    return code->symbols;
}

uint64_t machine_code_size(const struct machine_code *code)
{
    uint64_t size = 0;
    FOR_EACH (const struct section, section, code->sections)
        size += section->is_code ? section->size : 0;
    return size;
}

static int compare_starts(const void *left, const void *right)
{
    return larger_first(((const struct range *)right)->start, ((const struct range *)left)->start);
}

GArray *machine_code_functions(const struct machine_code *code)
{
    GArray *functions = ranges_new();
    FOR_EACH (const struct range, range, symbol_table_ranges(code->symbols))
        if (symbol_table_symbol(code->symbols, range)->sized)
            g_array_append_vals(functions, range, 1);
    for (uint32_t i = 0; i < code->unwind.count; i++) {
        struct range range = unwind_table_entry(&code->unwind, i);
        const struct section *section = section_at(code, range.start);
        if (section && !section->has_stubs)
            g_array_append_val(functions, range);
    }
    array_sort_unique(functions, compare_starts, NULL);
    return functions;
}

struct range machine_code_function(const struct machine_code *code, uint64_t address)
{
    const struct range *named = ranges_find(symbol_table_ranges(code->symbols), address);
    if (named && symbol_table_symbol(code->symbols, named)->sized)
        return *named;
    return unwind_table_range(&code->unwind, address);
}

/* Reads as much of `size` as the section has. The bytes last until that section is read again. */
static struct code_bytes read_bytes(const struct machine_code *code, uint64_t address, size_t size)
{
    struct section *section = section_at(code, address);
    if (!section)
        return (struct code_bytes){0};
    uint64_t skipped = address - section->address, left = section->size - skipped;
    size = MIN(size, left);
    if (code->image)
        return (struct code_bytes){code->image + section->offset + skipped, address, size};
    struct code_bytes *window = &section->window;
    if (address < window->address || address - window->address + size > window->size) {
        size_t wanted = MIN(MAX(size, WINDOW_BYTES), left);
        g_free((void *)window->bytes);
        void *bytes = elf_file_read_again(code->files[BINARY], section->offset + skipped, wanted);
        *window = (struct code_bytes){bytes, address, bytes ? wanted : 0};
    }
    if (!window->bytes)
        return (struct code_bytes){0};
    return (struct code_bytes){window->bytes + (address - window->address), address, size};
}

static struct destination follow(const struct machine_code *code, struct branch branch)
{
    const struct section *section =
        branch.kind == BRANCH_DIRECT ? section_at(code, branch.target) : NULL;
    uint64_t slot = branch.kind == BRANCH_BY_SLOT ? branch.target : 0;
    struct destination destination = {.kind = DESTINATION_UNKNOWN};
    if (section && section->has_stubs) {
        slot = code->reader->read_stub(read_bytes(code, branch.target, LONGEST_STUB));
    } else if (section && section->is_code) {
        destination = (struct destination){DESTINATION_WITHIN, .address = branch.target};
    }
    const struct destination *in_slot = g_hash_table_lookup(code->slots, GSIZE_TO_POINTER(slot));
    if (in_slot)
        destination = *in_slot;
    destination.from = branch.address;
    return destination;
}

static struct destination callee_before(const struct machine_code *code, uint64_t return_address)
{
    struct code_bytes before = read_bytes(code, return_address - LONGEST_CALL, LONGEST_CALL);
    struct branch call = {.kind = BRANCH_COMPUTED};
    if (before.size == LONGEST_CALL)
        call = code->reader->read_call(before);
    struct destination callee = follow(code, call);
    callee.from = return_address;
    /* What only looks like a call is most unlikely to lead to a function's start. */
    if (callee.kind == DESTINATION_WITHIN &&
        machine_code_function(code, callee.address).start != callee.address)
        callee.kind = DESTINATION_UNKNOWN;
    return callee;
}

static bool contains_any(const char *name, const char *const *words)
{
    while (*words && !strcasestr(name, *words))
        words++;
    return *words;
}

/* Only its name tells. */
static enum callee_kind kind_of_callee(const void *state, uint64_t return_address)
{
    static const char *const freeing[] = {"free",    "_Zd",    "alloc", "unmap", "release",
                                          "destroy", "delete", "drop",  NULL};
    static const char *const ending[] = {"abort",    "exit",  "_fail", "throw",
                                         "_Unwind_", "panic", "fatal", NULL};
    const struct machine_code *code = state;
    struct destination callee = callee_before(code, return_address);
    const struct range *named =
        callee.kind == DESTINATION_WITHIN
            ? ranges_find(symbol_table_ranges(code->symbols), callee.address)
            : NULL;
    const char *name = named ? symbol_table_symbol(code->symbols, named)->name : callee.name;
    if (name && contains_any(name, ending))
        return CALLEE_NEVER_RETURNS;
    return !name || contains_any(name, freeing) ? CALLEE_MAY_FREE : CALLEE_PLAIN;
}

/* This is asked for the sake of allocators' wrappers, which are small. */
static bool drops_result(const struct machine_code *code, uint64_t return_address)
{
    enum { LARGEST_WRAPPER = 1024 };
    struct range function = machine_code_function(code, return_address - 1);
    if (!code->reader->drops_result || function.end - function.start > LARGEST_WRAPPER)
        return false;
    struct code_bytes body = read_bytes(code, function.start, function.end - function.start);
    g_autofree uint8_t *bytes = g_memdup2(body.bytes, body.size); /* callees are read meanwhile */
    body.bytes = bytes;
    return code->reader->drops_result(body, return_address,
                                      &(struct callees){kind_of_callee, code});
}

struct destination machine_code_call_before(const struct machine_code *code,
                                            uint64_t return_address)
{
    struct destination callee = callee_before(code, return_address);
    callee.takes_pointer =
        code->reader->takes_pointer(read_bytes(code, return_address, BYTES_AFTER_CALL));
    callee.drops_result = callee.takes_pointer && drops_result(code, return_address);
    return callee;
}

GArray *machine_code_exits(const struct machine_code *code, struct range function)
{
    g_autoptr(GArray) jumps = g_array_new(false, false, sizeof(struct branch));
    struct code_bytes body = read_bytes(code, function.start, function.end - function.start);
    code->reader->find_exits(body, jumps);
    if (body.size < function.end - function.start) /* the file has changed meanwhile */
        g_array_append_vals(jumps, &(struct branch){BRANCH_COMPUTED, .address = function.start}, 1);
    GArray *exits = g_array_new(false, false, sizeof(struct destination));
    FOR_EACH (const struct branch, jump, jumps) {
        struct destination destination = follow(code, *jump);
        g_array_append_val(exits, destination);
    }
    return exits;
}

struct jump {
    uint64_t from, to; /* the starts of functions */
};

struct reference_search {
    const struct machine_code *code;
    GHashTable *unseen; /* the starts whose address has not been found */
    uint64_t lowest, highest;
    GArray *jumps; /* struct jump: to those */
};

static inline void see(struct reference_search *search, struct reference reference, uint64_t at)
{
    void *key = GSIZE_TO_POINTER(reference.address);
    if (reference.address < search->lowest || reference.address > search->highest ||
        !g_hash_table_contains(search->unseen, key))
        return;
    if (!reference.is_jump) {
        g_hash_table_remove(search->unseen, key);
        return;
    }
    struct jump jump = {machine_code_function(search->code, at).start, reference.address};
    if (jump.from && jump.from != jump.to)
        g_array_append_val(search->jumps, jump);
}

/* Symbols, relocations and pointers hold the address itself, and so does code that is not PIC. */
static void search_section(struct reference_search *search, struct section *section)
{
    struct code_bytes all = read_bytes(search->code, section->address, section->size);
    if (all.size < section->size)
        g_hash_table_remove_all(search->unseen);
    uint32_t word;
    for (size_t end = sizeof word; end <= all.size; end += section->is_code ? 1 : sizeof word) {
        memcpy(&word, all.bytes + end - sizeof word, sizeof word);
        see(search, (struct reference){.address = word}, 0);
        if (section->is_code)
            see(search, search->code->reader->read_reference(all, end), all.address + end - 1);
    }
    g_free((void *)section->window.bytes);
    section->window = (struct code_bytes){0};
}

static void keep_referenced(const struct machine_code *code, GHashTable *starts, unsigned rounds)
{
    g_autoptr(GHashTable) unseen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) jumps = g_array_new(false, false, sizeof(struct jump));
    struct reference_search search = {code, unseen, .lowest = UINT64_MAX, .jumps = jumps};
    GHashTableIter each;
    void *start;
    for (g_hash_table_iter_init(&each, starts); g_hash_table_iter_next(&each, &start, NULL);) {
        g_hash_table_add(unseen, start);
        search.lowest = MIN(search.lowest, GPOINTER_TO_SIZE(start));
        search.highest = MAX(search.highest, GPOINTER_TO_SIZE(start));
    }
    if (!rounds || search.highest > UINT32_MAX)
        return;
    FOR_EACH (struct section, section, code->sections)
        if (g_hash_table_size(unseen))
            search_section(&search, section);

    g_autoptr(GHashTable) jumpers = g_hash_table_new(NULL, NULL);
    FOR_EACH (const struct jump, jump, jumps)
        if (g_hash_table_contains(unseen, GSIZE_TO_POINTER(jump->to)))
            g_hash_table_add(jumpers, GSIZE_TO_POINTER(jump->from));
    keep_referenced(code, jumpers, rounds - 1);
    FOR_EACH (const struct jump, jump, jumps)
        if (g_hash_table_contains(jumpers, GSIZE_TO_POINTER(jump->from)))
            g_hash_table_remove(unseen, GSIZE_TO_POINTER(jump->to));
    for (g_hash_table_iter_init(&each, unseen); g_hash_table_iter_next(&each, &start, NULL);)
        g_hash_table_remove(starts, start);
}

void machine_code_keep_referenced(const struct machine_code *code, GHashTable *starts)
{
    enum { LONGEST_CHAIN_OF_JUMPS = 6 };
    if (code->reader->read_reference)
        keep_referenced(code, starts, LONGEST_CHAIN_OF_JUMPS);
}
