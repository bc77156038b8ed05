#include "preload/stacks/saved_files.h"

#include <link.h>

#include "preload/state/process.h"
#include "ringbuf/format/checksum.h"
#include "ringbuf/system/syscall.h"
#include "ringbuf/write/tables.h"

enum { MOST_BYTES = 16 << 20, LARGEST_PART = 16 << 10, SHARE_SAVED_AHEAD = 16 };

enum section_use { UNUSED, FOR_NAMES, FOR_LINES, USE_COUNT };

struct copy {
    long fd;
    ring_ref parts;
    bool failed;
};

static _Atomic uint64_t bytes_saved, bytes_saved_ahead;

void saved_files_start_process(void)
{
    bytes_saved = bytes_saved_ahead = 0;
}

static bool take_share(_Atomic uint64_t *used, uint64_t bytes, unsigned share)
{
    uint64_t quarter = process->ring.header->table_capacity / 4;
    uint64_t limit = (quarter < MOST_BYTES ? quarter : MOST_BYTES) / share;
    uint64_t saved = *used;
    while (bytes <= limit - saved)
        if (atomic_compare_exchange_weak(used, &saved, saved + bytes))
            return true;
    return false;
}

static bool take_allowance(uint64_t bytes)
{
    return take_share(&bytes_saved, bytes, 1);
}

static bool read_at(struct copy *copy, uint64_t offset, void *to, size_t size)
{
    copy->failed = copy->failed || SYSCALL(pread64, copy->fd, to, size, offset) != (long)size;
    return !copy->failed;
}

static void copy_range(struct copy *copy, uint64_t offset, uint64_t size)
{
    while (size && !copy->failed) {
        uint16_t step = size < LARGEST_PART ? (uint16_t)size : LARGEST_PART;
        ring_ref entry =
            ring_table_add(&process->ring, sizeof(struct ring_file_part) + step, RING_TABLE_UNIT);
        if (!entry) {
            copy->failed = true;
            return;
        }
        struct ring_file_part *part = ring_table_at(&process->ring, entry);
        *part = (struct ring_file_part){.next = copy->parts, .size = step, .offset = offset};
        read_at(copy, offset, part->bytes, step);
        part->checksum = ring_entry_checksum(part, sizeof *part + step);
        copy->parts = entry;
        offset += step;
        size -= step;
    }
}

ring_ref save_file_range(long fd, uint64_t offset, uint64_t size)
{
    struct copy copy = {.fd = fd, .failed = !take_allowance(size)};
    copy_range(&copy, offset, size);
    return copy.failed ? 0 : copy.parts;
}

static enum section_use read_section(struct copy *copy, const ElfW(Ehdr) * file, size_t index,
                                     ElfW(Shdr) * section)
{
    if (!read_at(copy, file->e_shoff + index * sizeof *section, section, sizeof *section))
        return UNUSED;
    uint32_t type = section->sh_type;
    if (type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_STRTAB || type == SHT_NOTE)
        return FOR_NAMES;
    return type == SHT_PROGBITS && !(section->sh_flags & SHF_ALLOC) ? FOR_LINES : UNUSED;
}

ring_ref save_module_names(long fd, enum saving when)
{
    struct copy copy = {.fd = fd};
    ElfW(Ehdr) file = {0};
    ElfW(Shdr) section = {0};
    if (!read_at(&copy, 0, &file, sizeof file) || !file.e_shnum)
        return 0;
    uint64_t sizes[USE_COUNT] = {0};
    for (size_t i = 0; i < file.e_shnum; i++) {
        enum section_use use = read_section(&copy, &file, i, &section);
        sizes[use] += section.sh_size;
    }
    uint64_t segments_size = file.e_phnum * sizeof(ElfW(Phdr));
    uint64_t sections_size = file.e_shnum * sizeof section;
    uint64_t size = segments_size + sections_size + sizes[FOR_NAMES];
    if (copy.failed ||
        !(when == SAVING_AHEAD ? take_share(&bytes_saved_ahead, size, SHARE_SAVED_AHEAD)
                               : take_allowance(size)))
        return 0;
    bool with_lines = when != SAVING_AHEAD && take_allowance(sizes[FOR_LINES]);

    copy_range(&copy, 0, sizeof file);
    copy_range(&copy, file.e_phoff, segments_size);
    copy_range(&copy, file.e_shoff, sections_size);
    for (size_t i = 0; i < file.e_shnum; i++) {
        enum section_use use = read_section(&copy, &file, i, &section);
        if (use == FOR_NAMES || (use == FOR_LINES && with_lines))
            copy_range(&copy, section.sh_offset, section.sh_size);
    }
    return copy.failed ? 0 : copy.parts;
}
