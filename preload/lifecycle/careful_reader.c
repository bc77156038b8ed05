#include "preload/lifecycle/careful_reader.h"

#include <fcntl.h>
#include <string.h>

#include "preload/state/process.h"
#include "preload/walker/stack_memory.h"
#include "ringbuf/system/syscall.h"

/* Not process_vm_readv, which a filter that the shim has not seen may answer by killing. */
static bool read_through_kernel(struct careful_reader *reader, uintptr_t address, void *copy,
                                size_t size)
{
    if (!reader->has_tried_file)
        reader->file = SYSCALL(openat, AT_FDCWD, "/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
    reader->has_tried_file = true;
    return reader->file >= 0 && SYSCALL(pread64, reader->file, copy, size, address) == (long)size;
}

bool careful_read(struct careful_reader *reader, uintptr_t address, void *copy, size_t size)
{
    if (process_has_threads())
        return read_through_kernel(reader, address, copy, size);
    uintptr_t last = (address + size - 1) / SMALLEST_PAGE;
    for (uintptr_t page = address / SMALLEST_PAGE; page <= last; page++) {
        if (!page || (page != reader->sure_page && !page_is_readable(page)))
            return false;
        reader->sure_page = page;
    }
    memcpy(copy, (const void *)address, size);
    return true;
}

void careful_reader_close(struct careful_reader *reader)
{
    if (reader->has_tried_file && reader->file >= 0)
        SYSCALL(close, reader->file);
    *reader = (struct careful_reader){0};
}
