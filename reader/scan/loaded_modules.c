#include "reader/scan/loaded_modules.h"

#include <elf.h>
#include <link.h>

#include "reader/base/text.h"

/* Linkers put the program headers and the notes first. */
enum { HEAD_SIZE = 4096, MOST_SEGMENTS_BEFORE_CODE = 4 };

union head {
    ElfW(Ehdr) header;
    uint8_t bytes[HEAD_SIZE];
};

static uint64_t round_up(uint64_t size, uint64_t unit)
{
    return unit > 1 ? (size + unit - 1) / unit * unit : size;
}

/* A segment stays in pieces once some of its pages have been written to, as libtrace.so does to
 * symbols. */
static bool is_piece_of_same_segment(const struct map_entry *before, const struct map_entry *entry)
{
    return entry->inode == before->inode && entry->start == before->end &&
           entry->offset == before->offset + (before->end - before->start);
}

/* Tells a module from an ELF file that the program has mapped as data. */
static bool starts_file_with_code(const GArray *map, guint index)
{
    const struct map_entry *first = &g_array_index(map, struct map_entry, index);
    if (!first->inode || first->offset || first->is_shared)
        return false;
    for (guint i = 0, segments = 0; index + i < map->len; i++) {
        segments += i && !is_piece_of_same_segment(&first[i - 1], &first[i]);
        if (segments > MOST_SEGMENTS_BEFORE_CODE)
            break;
        if (first[i].inode == first->inode && first[i].is_executable)
            return true;
    }
    return false;
}

static char *find_build_id(const union head *head, const ElfW(Phdr) * notes)
{
    uint64_t end = MIN(notes->p_offset + notes->p_filesz, HEAD_SIZE);
    uint64_t unit = notes->p_align == 8 ? 8 : 4;
    for (uint64_t at = notes->p_offset; at < end && end - at >= sizeof(ElfW(Nhdr));) {
        ElfW(Nhdr) note;
        memcpy(&note, head->bytes + at, sizeof note);
        uint64_t name = at + sizeof note, contents = round_up(name + note.n_namesz, unit);
        at = round_up(contents + note.n_descsz, unit);
        if (at <= end && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(head->bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            return bytes_as_hex(head->bytes + contents, note.n_descsz);
    }
    return NULL;
}

static void take_segment(struct loaded_module *module, const union head *head,
                         const ElfW(Phdr) * segment)
{
    if (segment->p_type == PT_LOAD) {
        if (!module->end)
            module->bias = module->start - (segment->p_vaddr - segment->p_offset);
        module->end = module->bias + segment->p_vaddr + segment->p_memsz;
        if (segment->p_flags & PF_W && !module->data_start)
            module->data_start = module->bias + segment->p_vaddr;
    } else if (segment->p_type == PT_TLS) {
        module->thread_local_size = round_up(segment->p_memsz, segment->p_align);
        module->thread_local_used = segment->p_memsz;
    } else if (segment->p_type == PT_NOTE && !module->build_id) {
        module->build_id = find_build_id(head, segment);
    }
}

static void add_module(GArray *modules, const union head *head, const struct map_entry *entry)
{
    const ElfW(Ehdr) *header = &head->header;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_phentsize != sizeof(ElfW(Phdr)) || header->e_phoff >= HEAD_SIZE ||
        header->e_phnum > (HEAD_SIZE - header->e_phoff) / sizeof(ElfW(Phdr)))
        return;
    struct loaded_module module = {.path = map_entry_path(entry), .start = entry->start};
    for (size_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        memcpy(&segment, head->bytes + header->e_phoff + i * sizeof segment, sizeof segment);
        take_segment(&module, head, &segment);
    }
    module.end = round_up(MAX(module.end, module.start), sizeof(uint64_t));
    module.data_start = module.data_start ? module.data_start & -sizeof(uint64_t) : module.end;
    g_array_append_val(modules, module);
}

static void clear_module(void *module)
{
    g_free(((struct loaded_module *)module)->path);
    g_free(((struct loaded_module *)module)->build_id);
}

GArray *loaded_modules_read(const struct process_memory *memory, const GArray *map)
{
    GArray *modules = g_array_new(false, false, sizeof(struct loaded_module));
    g_array_set_clear_func(modules, clear_module);
    for (guint i = 0; i < map->len; i++) {
        const struct map_entry *entry = &g_array_index(map, struct map_entry, i);
        union head head;
        /* The segments of a small module may all begin in its file's first page. */
        if (!loaded_module_at(modules, entry->start) && starts_file_with_code(map, i) &&
            process_memory_read(memory, entry->start, &head, sizeof head) == sizeof head)
            add_module(modules, &head, entry);
    }
    return modules;
}
