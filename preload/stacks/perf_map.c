#include "preload/stacks/perf_map.h"

#include <fcntl.h>

#include "preload/stacks/saved_files.h"
#include "preload/stacks/shared_entries.h"
#include "preload/state/process.h"
#include "preload/system/files.h"
#include "preload/walker/walker.h"
#include "ringbuf/format/runtimes.h"
#include "ringbuf/system/syscall.h"

enum { NS_PER_SECOND = 1000000000, SAMPLE_SIZE = 256 };

atomic_bool perf_map_is_followed;

static char path[sizeof "/tmp/perf-4294967295.map"];
static _Atomic uint64_t bytes_read;

void perf_map_start_process(void)
{
    struct text text = text_in(path, sizeof path);
    text_add(&text, "/tmp/perf-");
    text_add_number(&text, (uint32_t)process->pid, 10);
    text_add(&text, ".map");
    perf_map_is_followed = false;
    bytes_read = 0;
}

/* Returns its size, or 0 for none or one that an earlier process with this pid has left. */
static __attribute__((noinline)) uint64_t look(int64_t *written_ns)
{
    struct stat status;
    if (file_status(path, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        return 0;
    *written_ns = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
    return ring_is_own_perf_map(process->ring.header, *written_ns) ? (uint64_t)status.st_size : 0;
}

uint64_t perf_map_size(void)
{
    int64_t written_ns;
    return look(&written_ns);
}

static long open_map(void)
{
    return SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

static ring_ref save_range(uint64_t offset, uint64_t size)
{
    long fd = open_map();
    if (fd < 0)
        return 0;
    ring_ref parts = save_file_range(fd, offset, size);
    SYSCALL(close, fd);
    return parts;
}

void perf_map_follow(uint64_t size)
{
    uint64_t none = 0;
    if (perf_map_is_followed || !atomic_compare_exchange_strong(&bytes_read, &none, size))
        return;
    uint64_t sample_size = size < SAMPLE_SIZE ? size : SAMPLE_SIZE;
    process->ring.header->perf_map_sample = save_range(size - sample_size, sample_size);
    perf_map_is_followed = true;
}

static int hex_digit(char letter)
{
    if (letter >= '0' && letter <= '9')
        return letter - '0';
    letter |= 'a' - 'A';
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

static uintptr_t take_hex(const char **at)
{
    while (**at == ' ')
        (*at)++;
    if (text_after(*at, "0x"))
        *at += 2;
    uintptr_t number = 0;
    for (; hex_digit(**at) >= 0; (*at)++)
        number = number * 16 + (uintptr_t)hex_digit(**at);
    return number;
}

/* A line is a start, a size and a name. One that is not whole yet is simply taken as it is: what
 * is forgotten by mistake is learnt again. Returns how much of `text` need not be read again. */
static size_t forget_listed_code(const char *text, size_t length)
{
    size_t done = 0;
    for (size_t end = 0; end < length; end++) {
        if (text[end] != '\n' && (done || end + 1 < length))
            continue;
        const char *at = text + done;
        uintptr_t start = take_hex(&at);
        uintptr_t size = take_hex(&at);
        /* The call before a return address at the very start is a neighbour's. */
        if (start && size && start + size > start)
            walker_forget_code(start + 1, start + size);
        done = end + 1;
    }
    return done;
}

bool perf_map_catch_up(void)
{
    uint64_t size = perf_map_size();
    uint64_t offset = bytes_read;
    if (size == offset || !size)
        return false;
    if (size < offset)
        offset = 0;

    long fd = open_map();
    struct text text = borrow_text();
    for (long length; fd >= 0 && text.bytes && offset < size &&
                      (length = SYSCALL(pread64, fd, text.bytes, text.capacity - 1, offset)) > 0;) {
        text.bytes[length] = '\0';
        offset += forget_listed_code(text.bytes, (size_t)length);
    }
    give_back_text(&text);
    if (fd >= 0)
        SYSCALL(close, fd);
    /* Only now, so that a thread that finds nothing new has nothing stale either. */
    bytes_read = offset;
    return true;
}

void perf_map_save(void)
{
    struct ring_header *header = process->ring.header;
    int64_t written_ns = 0;
    uint64_t size = header->perf_map ? 0 : look(&written_ns);
    if (size) {
        header->perf_map_written_ns = (uint64_t)written_ns;
        header->perf_map = save_range(0, size);
    }
}
