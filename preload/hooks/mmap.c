/* The program's own mappings. Those of its allocator are left out: the heap stands for them. */
#include <fcntl.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "preload/calls/heap_call.h"
#include "preload/lifecycle/rss.h"
#include "preload/stacks/python/frames.h"
#include "preload/state/guide.h"
#include "preload/state/patching.h"
#include "ringbuf/system/syscall.h"

enum { LARGE_UNMAPPING = 1 << 20 };
enum { ZERO_DEVICE = 1 << 8 | 5 }; /* the major and minor number of /dev/zero */

static bool is_recorded(const struct walk_origin *origin)
{
    if (!next_ensure_resolved()) {
        early_calls_lose_one();
        return false;
    }
    /* libunwind maps memory while it holds a lock that a walk would wait for. */
    if (range_contains(&code_ranges.unwinder, origin->pc))
        return false;
    if (code_is_allocators(origin->pc) || !heap_call_is_programs_slowly(origin->pc) ||
        process->state != PROCESS_TRACED)
        return false;
    struct lane *lane = lane_enter();
    if (!lane)
        return mode_sees_every_call(ring_mode(process->ring.header));
    enum trace_mode mode = current_mode(lane);
    lane_leave(lane);
    return mode_sees_every_call(mode);
}

static uint64_t page_size(void)
{
    /* A call that comes too early to ask is not recorded. */
    return next_ensure_resolved() ? getauxval(AT_PAGESZ) : 1;
}

static uint64_t whole_pages(size_t size)
{
    return (size + page_size() - 1) & ~(page_size() - 1);
}

static void record_map(const struct walk_origin *origin, enum trace_call call, const void *address,
                       uint64_t size, bool anonymous)
{
    if (anonymous && !process->ring.header->has_mapped)
        process->ring.header->has_mapped = true;
    thread_record(
        &(struct ring_general_record){.kind = RING_MAP,
                                      .words = {call, (uintptr_t)address, size, anonymous}},
        origin);
}

/* Mapping /dev/zero is the older way to ask for memory. */
static bool is_anonymous(int flags, int fd)
{
    if (flags & MAP_ANONYMOUS)
        return true;
    struct stat status = {0};
    return SYSCALL(newfstatat, fd, "", &status, AT_EMPTY_PATH) == 0 && S_ISCHR(status.st_mode) &&
           status.st_rdev == ZERO_DEVICE;
}

static void note_if_allocators(const struct walk_origin *origin, const void *address, size_t size)
{
    if (address != MAP_FAILED &&
        (code_is_allocators(origin->pc) ||
         (next.resolved && (in_patched_function ||
                            (this_thread.allocator_depth && code_serves_heap_calls(origin->pc))))))
        guide_add_allocator_range((uintptr_t)address, whole_pages(size));
}

ALWAYS_INLINE void *hook_mmap(struct walk_origin origin, void *hint, size_t size, int protection,
                              int flags, int fd, off_t offset)
{
    bool recorded = is_recorded(&origin);
    void *address = next.mmap(hint, size, protection, flags, fd, offset);
    if (recorded && address != MAP_FAILED)
        record_map(&origin, CALL_MMAP, address, whole_pages(size), is_anonymous(flags, fd));
    note_if_allocators(&origin, address, size);
    return address;
}

HOOK void *mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset)
{
    return hook_mmap(WALK_ORIGIN(), hint, size, protection, flags, fd, offset);
}

HOOK void *mmap64(void *hint, size_t size, int protection, int flags, int fd, off64_t offset)
{
    return hook_mmap(WALK_ORIGIN(), hint, size, protection, flags, fd, offset);
}

/* A call that gives up addresses can fail, so it has a record before and an outcome after. */
static struct lane *begin_unmapping(const struct walk_origin *origin, void *address, size_t size)
{
    if (size && guide.allocator_range_count)
        guide_remove_allocator_range((uintptr_t)address, whole_pages(size));
    if (python)
        python_before_unmapping(address, size);
    if (!is_recorded(origin))
        return NULL;
    struct lane *lane = lane_enter();
    /* No call need have come since the program touched these pages. */
    if (lane && size >= LARGE_UNMAPPING)
        rss_sample_if_due(lane);
    if (lane)
        ring_lane_write(&lane->writer, &(struct ring_general_record){
                                           .kind = RING_MAY_UNMAP,
                                           .words = {(uintptr_t)address, whole_pages(size)}});
    else
        count_laneless_event();
    return lane;
}

static void end_unmapping(struct lane *lane, const struct walk_origin *origin, bool succeeded,
                          struct ring_general_record *outcome)
{
    if (!lane)
        return;
    if (succeeded)
        outcome->stack = stack_for_mode(lane, origin, ring_mode(process->ring.header));
    else
        *outcome = (struct ring_general_record){.kind = RING_KEPT};
    ring_lane_write(&lane->writer, outcome);
    lane_leave(lane);
}

HOOK int munmap(void *address, size_t size)
{
    struct walk_origin origin = WALK_ORIGIN();
    struct lane *lane = begin_unmapping(&origin, address, size);
    int result = next.munmap(address, size);
    end_unmapping(lane, &origin, result == 0,
                  &(struct ring_general_record){
                      .kind = RING_UNMAP,
                      .words = {CALL_MUNMAP, (uintptr_t)address, whole_pages(size)},
                  });
    return result;
}

HOOK void *mremap(void *old_address, size_t old_size, size_t size, int flags, ...)
{
    struct walk_origin origin = WALK_ORIGIN();
    va_list arguments;
    va_start(arguments, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(arguments, void *) : NULL;
    va_end(arguments);

    size_t released = flags & MREMAP_DONTUNMAP ? 0 : old_size;
    struct lane *lane = begin_unmapping(&origin, old_address, released);
    void *address = next.mremap(old_address, old_size, size, flags, wanted);
    note_if_allocators(&origin, address, size);
    end_unmapping(lane, &origin, address != MAP_FAILED,
                  &(struct ring_general_record){
                      .kind = RING_REMAP,
                      .words = {(uintptr_t)address, whole_pages(size), (uintptr_t)old_address,
                                whole_pages(released)},
                  });
    return address;
}

/* The break has one user at a time, so both directions can be recorded afterwards. */
static void record_break(const struct walk_origin *origin, enum trace_call call, const char *before,
                         const char *after)
{
    if (after > before)
        record_map(origin, call, before, (uint64_t)(after - before), true);
    else if (after < before)
        thread_record(
            &(struct ring_general_record){
                .kind = RING_UNMAP, .words = {call, (uintptr_t)after, (uint64_t)(before - after)}},
            origin);
}

static void note_who_moves_break(const struct walk_origin *origin)
{
    if (next_ensure_resolved() && !code_is_allocators(origin->pc))
        guide.program_moves_break = true;
}

HOOK int brk(void *end)
{
    struct walk_origin origin = WALK_ORIGIN();
    note_who_moves_break(&origin);
    if (!is_recorded(&origin))
        return next.brk(end);
    char *before = next.sbrk(0);
    int result = next.brk(end);
    if (result == 0)
        record_break(&origin, CALL_BRK, before, next.sbrk(0));
    return result;
}

HOOK void *sbrk(intptr_t increment)
{
    struct walk_origin origin = WALK_ORIGIN();
    if (increment)
        note_who_moves_break(&origin);
    bool recorded = is_recorded(&origin);
    char *before = next.sbrk(increment);
    if (recorded && before != (void *)-1)
        record_break(&origin, CALL_SBRK, before, before + increment);
    return before;
}
