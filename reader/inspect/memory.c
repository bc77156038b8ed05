#include "reader/inspect/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "reader/base/descriptor.h"
#include "reader/inspect/namespaces.h"
#include "reader/inspect/refusal.h"
#include "reader/inspect/status.h"

struct process_memory {
    pid_t pid, live_thread, thread_for_calls;
    int pagemap; /* -1 in a kernel that has none */
};

/* It copies once, where /proc/PID/mem copies twice. */
static ssize_t read_some(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)address, size};
    return process_vm_readv(tid, &here, 1, &there, 1, 0);
}

struct process_memory *process_memory_open(pid_t pid, GError **error)
{
    pid_t tid = proc_live_thread(pid);
    pid_t for_calls = proc_id_for_calls(tid);
    char probe;
    /* Permission is checked before the address. */
    if (for_calls < 0 || (read_some(for_calls, 0, &probe, 1) < 0 && errno != EFAULT)) {
        inspect_refused(error, pid, INSPECT_READ, errno);
        return NULL;
    }
    struct process_memory *memory = g_new(struct process_memory, 1);
    *memory = (struct process_memory){pid, tid, for_calls, proc_open(tid, "pagemap", O_RDONLY)};
    return memory;
}

void process_memory_close(struct process_memory *memory)
{
    if (memory && memory->pagemap >= 0)
        close(memory->pagemap);
    g_free(memory);
}

size_t process_memory_read(const struct process_memory *memory, uint64_t address, void *bytes,
                           size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count =
            read_some(memory->thread_for_calls, address + done, (char *)bytes + done, size - done);
        if (count <= 0)
            break;
        done += (size_t)count;
    }
    return done;
}

bool process_memory_write(const struct process_memory *memory, uint64_t address, const void *bytes,
                          size_t size, GError **error)
{
    int fd = proc_open(memory->live_thread, "mem", O_WRONLY);
    bool is_written =
        fd >= 0 && lseek(fd, (off_t)address, SEEK_SET) != -1 && write_fully(fd, bytes, size);
    int code = errno;
    if (fd >= 0)
        close(fd);
    return is_written || inspect_refused(error, memory->pid, INSPECT_WRITE, code);
}

bool process_memory_pages(const struct process_memory *memory, uint64_t address, uint64_t *entries,
                          size_t count)
{
    size_t size = count * sizeof *entries;
    off_t offset = (off_t)(address / (uint64_t)getpagesize() * sizeof *entries);
    return read_fully_at(memory->pagemap, entries, size, offset) == (ssize_t)size;
}
