#include "preload/stacks/file_view.h"

#include <string.h>
#include <sys/auxv.h>

#include "preload/loader/older_glibc.h"
#include "preload/state/process.h"
#include "preload/system/memory.h"
#include "preload/system/turns.h"
#include "ringbuf/system/placement.h"
#include "ringbuf/system/syscall.h"

#define ONE_CLOSE_BEGUN (UINT64_C(1) << 32)
enum { MOVE_TO = MREMAP_MAYMOVE | MREMAP_FIXED };

/* Those that have begun, and in the lower half those that are under way. */
static _Atomic uint64_t closes_so_far;

/* The threads that were closing modules are the parent's. */
void file_views_start_process(void)
{
    closes_so_far = 0;
}

void file_views_begin_close(void)
{
    closes_so_far += ONE_CLOSE_BEGUN + 1;
    turn_await_end(&process->is_opening_view);
}

void file_views_end_close(void)
{
    closes_so_far--;
}

uint64_t file_views_closes(void)
{
    return closes_so_far;
}

bool file_views_saw_no_close(uint64_t closes)
{
    return closes % ONE_CLOSE_BEGUN == 0 && closes_so_far == closes;
}

/* Returns a place of the tracer's that has taken the mapping, or NULL. */
static char *remap(char *start, size_t size, size_t new_size, int flags)
{
    long place = SYSCALL(mmap, placement_take(new_size, 0), new_size, PROT_NONE,
                         PRIVATE_MEMORY_FLAGS, -1, 0);
    if (syscall_failed(place))
        return NULL;
    if (SYSCALL(mremap, start, size, new_size, MOVE_TO | flags, place) == place)
        return (char *)place;
    SYSCALL(munmap, place, new_size);
    return NULL;
}

/* Past the file's end this fails, where a load would raise SIGBUS. */
static bool is_readable(const char *start, size_t size)
{
    return SYSCALL(madvise, start, size, MADV_POPULATE_READ) == 0;
}

/* A locked mapping refuses the advice, and would lose its lock to the move. */
static bool may_be_moved(const char *page, size_t size)
{
    const long move_back[SYSCALL_ARGUMENTS] = {(long)page, (long)size, (long)size, MOVE_TO};
    return syscall_is_allowed(SYS_mremap, move_back) && syscall_is_allowed(SYS_munmap, move_back) &&
           is_readable(page, size) && SYSCALL(madvise, page, size, MADV_COLD) == 0;
}

/* The page moves, and its old place is filled from the file again. */
static char *duplicate(char *page, size_t size)
{
    char *moved = may_be_moved(page, size) ? remap(page, size, size, MREMAP_DONTUNMAP) : NULL;
    if (!moved || memcmp(moved, page, size) == 0)
        return moved;
    /* It had been written to, as by a debugger. */
    SYSCALL(mremap, moved, size, size, MOVE_TO, page);
    return NULL;
}

struct file_view file_view_open(struct mapped_file file, uint64_t closes)
{
    struct file_view view = {.size = getauxval(AT_PAGESZ)};
    /* Code that has been patched would be without its patch for a moment. */
    if (!file.can_be_viewed || (file.first_page_may_have_code && !is_single_threaded()))
        return view;
    struct turn turn = turn_take(&process->is_opening_view);
    if (file_views_saw_no_close(closes) && mapped_file_is_in_place(file))
        view.start = duplicate((char *)(file.first_segment.start & -view.size), view.size);
    turn_end(&turn);
    return view;
}

static bool grow(struct file_view *view, size_t size)
{
    char *grown =
        size <= ring_area_address_allowance() ? remap(view->start, view->size, size, 0) : NULL;
    if (grown) {
        view->start = grown;
        view->size = size;
    }
    return grown;
}

static void close_window(struct file_view *view)
{
    if (view->window)
        SYSCALL(munmap, view->window, view->end - view->first);
    view->window = NULL;
}

/* Within the whole, the kernel would map megabytes around these pages, which count in RSS. */
static void open_window(struct file_view *view, uint64_t first, uint64_t end)
{
    close_window(view);
    if (end > view->size && !grow(view, end))
        return;
    view->window = remap(view->start + first, end - first, end - first, MREMAP_DONTUNMAP);
    view->first = first;
    view->end = end;
    if (view->window && !is_readable(view->window, end - first))
        close_window(view);
}

bool file_view_read(struct file_view *view, uint64_t offset, void *to, size_t size)
{
    uint64_t page_size = getauxval(AT_PAGESZ);
    uint64_t first = offset & -page_size, end = (offset + size + page_size - 1) & -page_size;
    if (!view->start || end < offset)
        return false;
    if (!view->window || first < view->first || end > view->end)
        open_window(view, first, end);
    if (view->window)
        memcpy(to, view->window + offset - view->first, size);
    return view->window;
}

void file_view_close(struct file_view *view)
{
    close_window(view);
    if (view->start)
        SYSCALL(munmap, view->start, view->size);
}
