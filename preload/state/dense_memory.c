#include "preload/state/dense_memory.h"

#include <sys/resource.h>

#include "preload/state/process.h"
#include "preload/system/memory.h"
#include "ringbuf/system/syscall.h"
#include "ringbuf/write/tables.h"

/* The process's limit is read each time that so much more has been taken. */
enum { LIMIT_STEP = 1 << 20 };

static atomic_bool has_failed, tables_have_failed;
static _Atomic uint64_t taken;

void dense_memory_start_process(void)
{
    has_failed = false;
    tables_have_failed = false;
    taken = 0;
}

/* Under a limit on address space or on data, nearly all of it is the program's. */
static bool may_take(size_t size)
{
    uint64_t before = atomic_fetch_add(&taken, size);
    return before / LIMIT_STEP == (before + size) / LIMIT_STEP ||
           (before + size <= ring_area_address_allowance() &&
            before + size <= ring_area_allowance_under(resource_limit(RLIMIT_DATA)));
}

void *dense_memory(size_t size)
{
    void *memory = has_failed || !may_take(size) ? NULL : private_memory(size);
    if (memory)
        process->ring.header->resident_bytes += (int64_t)size;
    else
        has_failed = true;
    return memory;
}

bool dense_memory_has_failed(void)
{
    return has_failed;
}

void dense_memory_give_back(void *start, size_t size)
{
    uintptr_t within_page = process->ring.tables.page_size - 1;
    uintptr_t first = ((uintptr_t)start + within_page) & ~within_page;
    uintptr_t end = ((uintptr_t)start + size) & ~within_page;
    if (first < end && SYSCALL(madvise, first, end - first, MADV_DONTNEED) == 0)
        process->ring.header->resident_bytes -= (int64_t)(end - first);
}

bool tables_have_spare_room(void)
{
    const struct ring_header *header = process->ring.header;
    return !tables_have_failed && header->tables_used < header->table_capacity / 8 * 7;
}

ring_ref spare_table_entry(size_t size, size_t alignment)
{
    if (!tables_have_spare_room())
        return 0;
    ring_ref entry = ring_table_add(&process->ring, size, alignment);
    if (!entry)
        tables_have_failed = true;
    return entry;
}
