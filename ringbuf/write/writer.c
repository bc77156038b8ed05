#include "ringbuf/write/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statfs.h>

#include "ringbuf/format/checksum.h"
#include "ringbuf/system/clock.h"
#include "ringbuf/system/heartbeat.h"
#include "ringbuf/system/liveness.h"
#include "ringbuf/system/syscall.h"

enum {
    SMALLEST_SEGMENT = 32 << 10,
    FIRST_BLOCKS_SIZE = 16 << 10,
    /* Without MADV_POPULATE_WRITE the whole file takes space at once, so it is kept small. */
    ALLOCATED_BLOCKS_SIZE = 32 << 20,
    ALLOCATED_TABLES_SIZE = 8 << 20,
    DISK_RESERVE_SHARE = 16,
    LARGEST_DISK_RESERVE = 256 << 20,
    TABLE_ALLOWANCES = 4,
    BOGUS_ADVICE = 0x7a7a,
};

struct file_plan {
    uint64_t segment; /* the size of each area's first segment */
    uint64_t blocks, tables;
    enum ring_limit limit;
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static bool knows_advice(int advice)
{
    return SYSCALL(madvise, 0, 0, advice) == 0;
}

bool ring_madvise_works(void)
{
    return SYSCALL(madvise, 0, 0, BOGUS_ADVICE) == -EINVAL;
}

/* What a ring may still take: UINT64_MAX where the file system does not say. */
static uint64_t spare_disk_space(const char *path)
{
    struct statfs disk = {0};
    if (SYSCALL(statfs, path, &disk) != 0 || !disk.f_blocks)
        return UINT64_MAX;
    uint64_t unit = (uint64_t)disk.f_bsize;
    uint64_t reserve = smaller(disk.f_blocks * unit / DISK_RESERVE_SHARE, LARGEST_DISK_RESERVE);
    return disk.f_bavail * unit > reserve ? disk.f_bavail * unit - reserve : 0;
}

bool ring_disk_has_room(const struct ring_writer *ring, uint64_t bytes)
{
    return spare_disk_space(ring->path) >= bytes;
}

/* Sizes both areas in whole first segments, within `room` bytes in all. */
static int fit_plan(struct file_plan *plan, uint64_t room, enum ring_limit limit)
{
    uint64_t segment = plan->segment;
    if (room < 3 * segment)
        return -ENOSPC;
    plan->tables = smaller(plan->tables, room / 4) / segment * segment;
    if (plan->tables < 2 * segment)
        plan->tables = 2 * segment;
    if (plan->blocks > room - plan->tables)
        plan->limit = limit;
    plan->blocks = smaller(plan->blocks, room - plan->tables) / segment * segment;
    if (plan->blocks < segment)
        plan->blocks = segment;
    return 0;
}

/* Sparse tables are mapped only as the program's call sites fill them, so they may have more. */
static void fit_address_space(struct file_plan *plan, bool sparse)
{
    uint64_t allowance = ring_area_address_allowance() / plan->segment * plan->segment;
    if (plan->blocks > allowance)
        plan->limit = RING_LIMITED_BY_ADDRESS_SPACE;
    plan->blocks = smaller(plan->blocks, allowance);
    plan->tables = smaller(plan->tables, allowance * (sparse ? TABLE_ALLOWANCES : 1));
}

static int plan_file(struct file_plan *plan, const struct ring_options *options, bool sparse)
{
    *plan = (struct file_plan){
        .segment = options->page_size > SMALLEST_SEGMENT ? options->page_size : SMALLEST_SEGMENT,
        .blocks = smaller(options->size, sparse ? (uint64_t)RING_MAX_BLOCKS * RING_BLOCK_SIZE
                                                : ALLOCATED_BLOCKS_SIZE),
        .tables = sparse ? RING_MAX_TABLE_SIZE : ALLOCATED_TABLES_SIZE,
    };
    if (!sparse && plan->blocks < options->size)
        plan->limit = RING_LIMITED_BY_KERNEL;
    /* Passing the file size limit would raise SIGXFSZ. */
    if (fit_plan(plan, resource_limit(RLIMIT_FSIZE), RING_LIMITED_BY_FILE_SIZE) != 0)
        return -EFBIG;
    fit_address_space(plan, sparse);
    return fit_plan(plan, spare_disk_space(options->path), RING_LIMITED_BY_DISK);
}

static int map_areas(struct ring_writer *ring, int fd, const struct file_plan *plan, bool sparse)
{
    uint64_t segment = plan->segment;
    int error = ring_area_map_file(&ring->tables, 0, segment, fd, 0);
    if (!error)
        error = ring_area_map_file(&ring->blocks, 0, sparse ? segment : plan->blocks, fd, segment);
    if (!error)
        error = ring_area_map_file(&ring->tables, segment, sparse ? 2 * segment : plan->tables, fd,
                                   segment + plan->blocks);
    return error;
}

static void init_area(struct ring_area *area, uint64_t size, uint64_t segment, uint32_t page_size,
                      bool sparse)
{
    area->size = size;
    area->shift = (uint32_t)__builtin_ctzll(segment);
    area->page_size = page_size;
    area->allocated = !sparse;
}

static void fill_header(struct ring_writer *ring, const struct ring_options *options,
                        const struct file_plan *plan, uint64_t first_blocks_size)
{
    struct ring_header *header = ring_area_at(&ring->tables, 0);
    header->version = RING_VERSION;
    header->first_tables_size = (uint32_t)plan->segment;
    header->block_capacity = (uint32_t)(plan->blocks / RING_BLOCK_SIZE);
    header->table_capacity = (uint32_t)plan->tables;
    header->clock = options->clock;
    header->extent = ring_extent((uint32_t)(first_blocks_size / RING_BLOCK_SIZE),
                                 first_blocks_size == plan->blocks);
    header->limit = plan->limit;
    header->tables_used = RING_HEADER_SIZE;
    header->resident_bytes = (int64_t)(plan->segment + first_blocks_size);
    header->recorder_heartbeat = options->has_recorder ? RING_RECORDER_EXPECTED : 0;
    header->exit_status = -1;

    ring->header = header;
    ring->clock = options->clock;
    ring->path = options->path;
    ring->resident_blocks = (int64_t)(first_blocks_size / RING_BLOCK_SIZE);
    ring->tables_prepared = (uint32_t)plan->segment;
}

static int set_up_file(struct ring_writer *ring, int fd, const struct ring_options *options)
{
    bool sparse = options->trusts_madvise && knows_advice(MADV_POPULATE_WRITE);
    struct file_plan plan;
    long error = plan_file(&plan, options, sparse);
    if (error)
        return (int)error;
    init_area(&ring->tables, plan.tables, plan.segment, options->page_size, sparse);
    init_area(&ring->blocks, plan.blocks, plan.segment, options->page_size, sparse);
    ring->tables.allowances = TABLE_ALLOWANCES;
    ring->blocks.allowances = 1;

    uint64_t file_size = plan.tables + plan.blocks;
    error = SYSCALL(flock, fd, LOCK_EX | LOCK_NB);
    if (!error)
        error =
            sparse ? SYSCALL(ftruncate, fd, file_size) : SYSCALL(fallocate, fd, 0, 0, file_size);
    if (!error)
        error = map_areas(ring, fd, &plan, sparse);
    if (error)
        return (int)error;

    uint64_t first_blocks_size =
        options->page_size > FIRST_BLOCKS_SIZE ? options->page_size : FIRST_BLOCKS_SIZE;
    if (!ring_area_prepare(&ring->tables, 0, plan.segment) ||
        !ring_area_prepare(&ring->blocks, 0, first_blocks_size))
        return -ENOSPC;
    fill_header(ring, options, &plan, first_blocks_size);
    return 0;
}

/* Whether the mapping alone has failed to keep the file locked. */
static bool lock_is_lost(const char *path)
{
    long fd = SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_locked = ring_is_locked((int)fd);
    SYSCALL(close, fd);
    return !is_locked;
}

int ring_writer_create(struct ring_writer *ring, const struct ring_options *options)
{
    struct ring_anchor start = ring_clock_anchor(options->clock);
    long fd = SYSCALL(openat, AT_FDCWD, options->path,
                      O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return (int)fd;
    int error = set_up_file(ring, (int)fd, options);
    SYSCALL(close, fd);
    if (error) {
        ring_writer_close(ring);
        SYSCALL(unlinkat, AT_FDCWD, options->path, 0);
        return error;
    }
    ring->header->lock_is_lost = lock_is_lost(options->path);
    ring->header->anchors[0] = start;
    ring->header->identity.start_ns = start.monotonic_ns;
    ring->header->identity.start_wall_ns = start.wall_ns;
    return 0;
}

void ring_writer_publish(struct ring_writer *ring)
{
    ring->header->anchors[1] = ring_clock_anchor(ring->clock);
    ring->header->checksum = ring_header_checksum(ring->header);
    /* A coarse clock lags, and no event may seem older than its process. */
    ring->header->last_stamp = ring->header->identity.start_ns;
    /* A reader that sees the magic must see the whole header, and the texts that it refers to. */
    atomic_store_explicit(&ring->header->magic, RING_MAGIC, memory_order_release);
}

void ring_writer_close(struct ring_writer *ring)
{
    ring_area_unmap(&ring->blocks);
    ring_area_unmap(&ring->tables);
    ring->header = NULL;
}
