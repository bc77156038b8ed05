#include "preload/folder/sweep_state.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "preload/system/text.h"
#include "ringbuf/format/layout.h"
#include "ringbuf/system/syscall.h"

enum {
    FORMAT = 2,
    OPEN_FLAGS = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
    BITS_PER_PROCESS = 3,
    BIT_COUNT = sizeof((struct removed_parents *)NULL)->bits * 8,
};

/* A ring of at least this size was just made, so `ulimit -f` cannot turn the write into a signal.
 */
_Static_assert(sizeof(struct sweep_state) <= RING_HEADER_SIZE + 2 * RING_BLOCK_SIZE, "too large");

static const char *file_name(void)
{
    static char buffer[32];
    struct text name = text_in(buffer, sizeof buffer);
    text_add(&name, RING_SWEEP_PREFIX);
    text_add_number(&name, (uid_t)SYSCALL(geteuid), 10);
    return buffer;
}

bool sweep_state_is_behind(int folder)
{
    uint32_t is_behind = false;
    long fd = SYSCALL(openat, folder, file_name(), O_RDONLY | OPEN_FLAGS);
    if (fd < 0)
        return false;
    SYSCALL(pread64, fd, &is_behind, sizeof is_behind, offsetof(struct sweep_state, is_behind));
    SYSCALL(close, fd);
    return is_behind;
}

/* In a shared folder, somebody else may have put anything under the name. */
static bool is_own_file(long fd)
{
    static struct stat status;
    return SYSCALL(newfstatat, fd, "", &status, AT_EMPTY_PATH) == 0 && S_ISREG(status.st_mode) &&
           status.st_nlink == 1 && status.st_uid == (uid_t)SYSCALL(geteuid);
}

long sweep_state_take(int folder, struct sweep_state *state)
{
    long fd = SYSCALL(openat, folder, file_name(), O_RDWR | O_CREAT | OPEN_FLAGS, 0600);
    if (fd < 0)
        return fd;
    long error = is_own_file(fd) ? SYSCALL(flock, fd, LOCK_EX | LOCK_NB) : -EPERM;
    if (error) {
        SYSCALL(close, fd);
        return error;
    }
    if (SYSCALL(pread64, fd, state, sizeof *state, 0) != sizeof *state || state->format != FORMAT)
        memset(state, 0, sizeof *state);
    return fd;
}

void sweep_state_put_back(int fd, struct sweep_state *state)
{
    state->format = FORMAT;
    SYSCALL(pwrite64, fd, state, sizeof *state, 0);
    /* Another thread may have forked a child that shares the descriptor. */
    SYSCALL(flock, fd, LOCK_UN);
    SYSCALL(close, fd);
}

void sweep_state_remove(int folder)
{
    SYSCALL(unlinkat, folder, file_name(), 0);
}

uint64_t mix_bits(uint64_t number)
{
    const uint64_t mixer = UINT64_C(0x9e3779b97f4a7c15);
    number *= mixer;
    return (number ^ number >> 32) * mixer;
}

static unsigned bit_of(const struct ring_process_key *process, unsigned which)
{
    uint64_t pid = (uint64_t)process->pid_namespace << 32 | (uint32_t)process->pid;
    return (mix_bits(mix_bits(pid) + process->start_jiffies) >> (48 - 16 * which)) % BIT_COUNT;
}

void removed_parents_add(struct removed_parents *removed, const struct ring_process_key *process)
{
    for (unsigned i = 0; i < BITS_PER_PROCESS; i++) {
        unsigned bit = bit_of(process, i);
        removed->bits[bit / 64] |= UINT64_C(1) << bit % 64;
    }
}

bool removed_parents_have(const struct removed_parents *removed,
                          const struct ring_process_key *process)
{
    for (unsigned i = 0; i < BITS_PER_PROCESS; i++) {
        unsigned bit = bit_of(process, i);
        if (!(removed->bits[bit / 64] >> bit % 64 & 1))
            return false;
    }
    return true;
}
