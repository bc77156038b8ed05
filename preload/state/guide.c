#include "preload/state/guide.h"

#include "preload/system/memory.h"

typedef _Atomic(struct guide_thread *) thread_list;

struct guide guide;

/* A forked child keeps them, as it does the memory. */
static struct guide_range allocator_ranges[GUIDE_ALLOCATOR_RANGES];

static uint64_t ranges_in_use(void)
{
    uint64_t count = guide.allocator_range_count;
    return count < GUIDE_ALLOCATOR_RANGES ? count : GUIDE_ALLOCATOR_RANGES;
}

/* A range that finds no room is taken for the program's memory, which can only hide a leak. */
static void add_range(uint64_t start, uint64_t end)
{
    guide.allocator_ranges = (uintptr_t)allocator_ranges;
    for (uint64_t i = 0; i < GUIDE_ALLOCATOR_RANGES; i++) {
        uint64_t unused = 0, count = i;
        atomic_compare_exchange_strong(&guide.allocator_range_count, &count, i + 1);
        if (!allocator_ranges[i].start &&
            atomic_compare_exchange_strong(&allocator_ranges[i].start, &unused, start)) {
            allocator_ranges[i].end = end;
            return;
        }
    }
}

void guide_remove_allocator_range(uintptr_t start, size_t size)
{
    uint64_t end = start + size;
    for (uint64_t i = 0, count = ranges_in_use(); i < count; i++) {
        struct guide_range *range = &allocator_ranges[i];
        uint64_t old_end = range->end, old_start = range->start;
        /* Whoever zeroes the end has the slot, which may have changed hands between the loads. */
        if (old_start >= end || old_end <= start ||
            !atomic_compare_exchange_strong(&range->end, &old_end, 0))
            continue;
        old_start = atomic_exchange(&range->start, 0);
        if (old_start < start)
            add_range(old_start, start);
        if (old_end > end)
            add_range(old_start > end ? old_start : end, old_end);
    }
}

void guide_add_allocator_range(uintptr_t start, size_t size)
{
    guide_remove_allocator_range(start, size);
    add_range(start, start + size);
}

static thread_list *list_of(pthread_t thread)
{
    thread_list *none = NULL;
    if (!guide.thread_lists)
        atomic_compare_exchange_strong(&guide.thread_lists, &none,
                                       private_memory(GUIDE_THREAD_LISTS * sizeof *none));
    thread_list *lists = guide.thread_lists;
    uint64_t hash = (uint64_t)thread * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    return lists ? &lists[hash % GUIDE_THREAD_LISTS] : NULL;
}

static struct guide_thread *find_from(struct guide_thread *known, pthread_t thread)
{
    while (known && known->handle != (uint64_t)thread)
        known = known->next;
    return known;
}

struct guide_thread *guide_find_thread(pthread_t thread)
{
    return guide.thread_lists ? find_from(*list_of(thread), thread) : NULL;
}

struct guide_thread *guide_thread_of(pthread_t thread)
{
    thread_list *list = list_of(thread);
    for (struct guide_thread *added = NULL; list;) {
        struct guide_thread *first = *list;
        struct guide_thread *known = find_from(first, thread);
        if (known)
            return known;
        if (!added && !(added = private_memory(sizeof *added)))
            break;
        added->handle = (uint64_t)thread;
        added->next = first;
        if (atomic_compare_exchange_strong(list, &first, added))
            return added;
    }
    return NULL;
}
