#include "preload/stacks/saved_files.h"

#include <link.h>
#include <sys/param.h>

#include "preload/state/dense_memory.h"
#include "preload/state/process.h"
#include "ringbuf/format/checksum.h"
#include "ringbuf/system/syscall.h"
#include "ringbuf/write/tables.h"

enum { LARGEST_PART = 60 << 10, STEP = 1 << 20 };

enum section_use { UNUSED, FOR_NAMES, FOR_LINES, FOR_IDENTITY, USE_COUNT };

enum occasion { IN_NEED, AT_LOAD, IN_STEPS, OCCASION_COUNT };

static const struct {
    uint32_t most_bytes, share_of_tables;
} allowances[] = {[IN_NEED] = {16 << 20, 4}, [AT_LOAD] = {STEP, 64}, [IN_STEPS] = {16 << 20, 16}};

static _Atomic uint64_t bytes_saved[OCCASION_COUNT];

struct copy {
    long fd;
    struct file_view *view; /* in place of the descriptor */
    ring_ref parts;
    bool failed;
    /* A copy in steps passes over so many bytes of its ranges first, and stops at `until`. */
    uint64_t from, until, position;
};

void saved_files_start_process(void)
{
    for (int i = 0; i < OCCASION_COUNT; i++)
        bytes_saved[i] = 0;
}

static bool take_allowance(enum occasion occasion, uint64_t bytes)
{
    uint64_t share = process->ring.header->table_capacity / allowances[occasion].share_of_tables;
    uint64_t limit = MIN(share, allowances[occasion].most_bytes);
    uint64_t saved = bytes_saved[occasion];
    while (bytes <= limit - saved)
        if (atomic_compare_exchange_weak(&bytes_saved[occasion], &saved, saved + bytes))
            return true;
    return false;
}

static bool read_at(struct copy *copy, uint64_t offset, void *to, size_t size)
{
    if (!copy->failed)
        copy->failed = copy->view ? !file_view_read(copy->view, offset, to, size)
                                  : SYSCALL(pread64, copy->fd, to, size, offset) != (long)size;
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
        dense_memory_give_back(part->bytes, step);
        copy->parts = entry;
        offset += step;
        size -= step;
    }
}

ring_ref save_file_range(long fd, uint64_t offset, uint64_t size)
{
    struct copy copy = {.fd = fd, .failed = !take_allowance(IN_NEED, size)};
    copy_range(&copy, offset, size);
    return copy.failed ? 0 : copy.parts;
}

static enum section_use read_section(struct copy *copy, const ElfW(Ehdr) * file, size_t index,
                                     ElfW(Shdr) * section)
{
    if (!read_at(copy, file->e_shoff + index * sizeof *section, section, sizeof *section))
        return UNUSED;
    uint32_t type = section->sh_type;
    if (type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_STRTAB)
        return FOR_NAMES;
    if (type == SHT_NOTE)
        return FOR_IDENTITY;
    return type == SHT_PROGBITS && !(section->sh_flags & SHF_ALLOC) ? FOR_LINES : UNUSED;
}

static void copy_what_is_due(struct copy *copy, uint64_t offset, uint64_t size)
{
    uint64_t start = MAX(copy->position, copy->from), end = MIN(copy->position + size, copy->until);
    if (start < end)
        copy_range(copy, offset + start - copy->position, end - start);
    copy->position += size;
}

static ring_ref copy_module(struct copy *copy, enum occasion occasion)
{
    ElfW(Ehdr) file = {0};
    ElfW(Shdr) section = {0};
    if (!read_at(copy, 0, &file, sizeof file) || !file.e_shnum)
        return 0;
    uint64_t sizes[USE_COUNT] = {0};
    for (size_t i = 0; i < file.e_shnum; i++) {
        enum section_use use = read_section(copy, &file, i, &section);
        sizes[use] += section.sh_size;
    }
    uint64_t segments_size = file.e_phnum * sizeof(ElfW(Phdr));
    uint64_t sections_size = file.e_shnum * sizeof section;
    uint64_t size = segments_size + sections_size + sizes[FOR_NAMES] + sizes[FOR_IDENTITY];
    if (copy->failed || (!copy->from && !take_allowance(occasion, size)))
        return 0;
    bool with_lines = occasion == IN_NEED && take_allowance(IN_NEED, sizes[FOR_LINES]);

    copy->until = occasion == IN_STEPS ? copy->from + STEP : UINT64_MAX;
    copy_what_is_due(copy, 0, sizeof file);
    copy_what_is_due(copy, file.e_phoff, segments_size);
    copy_what_is_due(copy, file.e_shoff, sections_size);
    for (size_t i = 0; i < file.e_shnum; i++) {
        enum section_use use = read_section(copy, &file, i, &section);
        if (use == FOR_NAMES || (use == FOR_LINES && with_lines))
            copy_what_is_due(copy, section.sh_offset, section.sh_size);
    }
    /* Last, so that the reader refuses a copy of a file that was overwritten meanwhile. */
    for (size_t i = 0; i < file.e_shnum; i++)
        if (read_section(copy, &file, i, &section) == FOR_IDENTITY)
            copy_what_is_due(copy, section.sh_offset, section.sh_size);
    return copy->failed ? 0 : copy->parts;
}

ring_ref save_module_names(long fd)
{
    return copy_module(&(struct copy){.fd = fd}, IN_NEED);
}

ring_ref save_viewed_module_names(struct file_view *view)
{
    return copy_module(&(struct copy){.view = view}, IN_NEED);
}

ring_ref save_symbols_at_once(long fd)
{
    return copy_module(&(struct copy){.fd = fd}, AT_LOAD);
}

ring_ref save_symbols_in_steps(struct file_view *view, struct saving_in_steps *saving)
{
    struct copy copy = {.view = view, .parts = saving->parts, .from = saving->bytes_done};
    saving->parts = copy_module(&copy, IN_STEPS);
    saving->bytes_done = (uint32_t)copy.until;
    saving->is_over = !saving->parts || copy.position <= copy.until;
    return saving->is_over ? saving->parts : 0;
}
