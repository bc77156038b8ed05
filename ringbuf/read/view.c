#include "ringbuf/read/view.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ringbuf/format/checksum.h"

enum { LARGEST_FIRST_TABLES = 1 << 20 };

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static bool geometry_is_sound(const struct ring_header *header)
{
    return header->first_tables_size >= RING_HEADER_SIZE &&
           header->first_tables_size <= LARGEST_FIRST_TABLES &&
           header->first_tables_size % RING_BLOCK_SIZE == 0 && header->block_capacity > 0 &&
           header->block_capacity <= RING_MAX_BLOCKS &&
           header->table_capacity >= header->first_tables_size &&
           header->table_capacity <= RING_MAX_TABLE_SIZE;
}

enum ring_verdict ring_judge_header(const struct ring_header *header, size_t size)
{
    if (size == 0 ||
        (size >= sizeof *header && header->magic == 0 && header->version <= RING_VERSION))
        return RING_UNFINISHED;
    if (size < sizeof header->magic || header->magic != RING_MAGIC)
        return RING_FOREIGN;
    if (size >= offsetof(struct ring_header, first_tables_size) && header->version > RING_VERSION)
        return RING_NEWER;
    if (size < sizeof *header || header->version == 0 || !geometry_is_sound(header) ||
        header->clock >= TRACE_CLOCK_COUNT || header->start_mode >= MODE_COUNT)
        return RING_DAMAGED;
    return RING_VALID;
}

/* Maps what the file has of a range. */
static int map_range(struct ring_mapping *mapping, int fd, uint64_t offset, uint64_t size,
                     uint64_t file_size, int protection)
{
    uint64_t slack = offset % (uint64_t)getpagesize();
    size = offset < file_size ? smaller(size, file_size - offset) : 0;
    if (!size)
        return 0;
    uint8_t *start = mmap(NULL, slack + size, protection, MAP_SHARED, fd, (off_t)(offset - slack));
    if (start == MAP_FAILED)
        return -errno;
    *mapping = (struct ring_mapping){start + slack, size};
    return 0;
}

static void unmap_range(struct ring_mapping *mapping)
{
    size_t slack = (uintptr_t)mapping->start % (size_t)getpagesize();
    if (mapping->start)
        munmap(mapping->start - slack, slack + mapping->size);
    *mapping = (struct ring_mapping){0};
}

int ring_view_open(struct ring_view *view, int fd, const struct ring_header *header, bool live,
                   bool writable)
{
    struct stat status;
    memset(view, 0, sizeof *view);
    memcpy(&view->checked, header, sizeof *header);
    if (fstat(fd, &status) != 0)
        return -errno;

    uint64_t first = header->first_tables_size;
    uint64_t blocks = header->block_capacity;
    uint64_t tables = header->table_capacity;
    uint64_t further_offset = first + blocks * RING_BLOCK_SIZE;
    if (!live) {
        blocks = smaller(blocks, smaller(ring_most_blocks(header), header->next_ticket));
        tables = smaller(tables, header->tables_used);
    }
    uint64_t front_size = first + blocks * RING_BLOCK_SIZE;
    uint64_t further_size = tables > first ? tables - first : 0;

    int protection = PROT_READ | (writable ? PROT_WRITE : 0);
    uint64_t file_size = (uint64_t)status.st_size;
    int error = file_size < sizeof *header ? -ENODATA : 0;
    if (!error)
        error = map_range(&view->front, fd, 0, front_size, file_size, protection);
    if (!error)
        error = map_range(&view->further, fd, further_offset, further_size, file_size, protection);
    if (error) {
        ring_view_close(view);
        return error;
    }
    view->header = (struct ring_header *)view->front.start;
    view->cut = view->front.size < front_size || view->further.size < further_size;
    if (view->front.size > first)
        view->readable_blocks = (uint32_t)((view->front.size - first) / RING_BLOCK_SIZE);
    return 0;
}

void ring_view_close(struct ring_view *view)
{
    unmap_range(&view->front);
    unmap_range(&view->further);
    view->header = NULL;
}

const void *ring_view_entry(const struct ring_view *view, uint64_t entry, size_t size)
{
    uint64_t first = view->checked.first_tables_size;
    uint64_t offset = entry * RING_TABLE_UNIT;
    if (entry >= RING_MAX_TABLE_SIZE / RING_TABLE_UNIT || offset < RING_HEADER_SIZE ||
        offset + size > view->header->tables_used)
        return NULL;
    if (offset < first)
        return offset + size <= smaller(first, view->front.size) ? view->front.start + offset
                                                                 : NULL;
    return offset - first + size <= view->further.size ? view->further.start + (offset - first)
                                                       : NULL;
}

const char *ring_view_text(const struct ring_view *view, uint64_t entry, size_t *length)
{
    const struct ring_text *text = ring_view_entry(view, entry, sizeof *text);
    *length = text ? text->length : 0;
    if (text && *length <= RING_MAX_TEXT && ring_view_entry(view, entry, sizeof *text + *length) &&
        ring_entry_is_intact(text, sizeof *text + *length, text->checksum))
        return text->bytes;
    *length = 0;
    return NULL;
}

struct ring_block *ring_view_block(const struct ring_view *view, uint64_t index)
{
    if (index >= view->readable_blocks)
        return NULL;
    return (struct ring_block *)(view->front.start + view->checked.first_tables_size) + index;
}

void ring_view_drop_blocks(const struct ring_view *view)
{
    madvise(view->front.start, view->front.size, MADV_DONTNEED);
}

const struct ring_lane_row *ring_view_next_lane(const struct ring_view *view, ring_ref *entry,
                                                uint32_t *steps)
{
    size_t size = ring_lane_row_size(view->checked.version);
    const struct ring_lane_row *row = ring_view_entry(view, *entry, size);
    /* A row that is in the list must be seen filled in. */
    *entry = row ? row->next : atomic_load_explicit(&view->header->lanes, memory_order_acquire);
    if (++*steps > (view->checked.first_tables_size + view->further.size) / size)
        return NULL;
    return ring_view_entry(view, *entry, size);
}

static void add_totals(struct ring_sums *sums, const struct ring_totals *totals)
{
    sums->frees += totals->frees;
    sums->bytes_allocated += totals->bytes_allocated;
    for (size_t i = 0; i < SIZE_CLASS_COUNT; i++) {
        uint64_t count = totals->size_classes[i];
        sums->size_classes[i] += count;
        sums->allocations += count;
    }
}

struct ring_sums ring_view_sum_totals(const struct ring_view *view)
{
    struct ring_sums sums = {0};
    add_totals(&sums, &view->header->laneless_totals);
    ring_ref entry = 0;
    uint32_t steps = 0;
    for (const struct ring_lane_row *row; (row = ring_view_next_lane(view, &entry, &steps));)
        add_totals(&sums, &row->totals);
    return sums;
}
