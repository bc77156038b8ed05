/* Under a recorder, patches the allocator in the executable, by the plan that the recorder makes.
 *
 * Other libraries' constructors allocate before this library's runs. So the work is done in an
 * IFUNC resolver, as the last step of its relocation. There is one thread then, and no code of the
 * executable has run; and of loader/relocation.h's rules, only the one on pointers is lifted. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "preload/loader/relocation.h"
#include "preload/patches/thunk.h"
#include "preload/sandbox/filters.h"
#include "preload/state/patching.h"
#include "preload/state/program.h"
#include "preload/system/environment.h"
#include "preload/system/files.h"
#include "ringbuf/system/syscall.h"

enum {
    PAGE = 4096,
    FIRST_NAP_NS = 50000,
    LONGEST_NAP_NS = 2000000,
    MOST_NAPS = 15000,
};

#define EXECUTABLE "/proc/self/exe"

static long open_in(const char *folder, uint64_t key, int flags)
{
    char buffer[PATH_MAX];
    struct text path = text_in(buffer, sizeof buffer);
    text_add(&path, folder);
    text_add(&path, "/");
    if (key)
        text_add_number(&path, key, 16);
    text_add(&path, key ? PLAN_SUFFIX : PLAN_REQUESTS_NAME);
    return path.overflowed ? -ENAMETOOLONG
                           : SYSCALL(openat, AT_FDCWD, buffer, flags | O_CLOEXEC | O_NONBLOCK);
}

static bool recorder_listens(const char *folder)
{
    long fd = open_in(folder, 0, O_WRONLY);
    return fd >= 0 && SYSCALL(close, fd) == 0;
}

/* Returns 0 or a negative errno: -EAGAIN while the FIFO is full. */
static long ask_for_plan(const char *folder, uint64_t key)
{
    static struct plan_request request;
    request.key = key;
    request.pid = (int32_t)SYSCALL(getpid);
    SYSCALL(readlinkat, AT_FDCWD, EXECUTABLE, request.path, sizeof request.path - 1);
    /* As a reader too, so that the recorder's end cannot raise SIGPIPE. */
    long fd = open_in(folder, 0, O_RDWR);
    if (fd < 0)
        return fd;
    long written = SYSCALL(write, fd, &request, sizeof request);
    SYSCALL(close, fd);
    return written < 0 ? written : 0;
}

static long open_plan(const char *folder)
{
    struct stat executable;
    if (file_status(EXECUTABLE, &executable, 0) != 0)
        return -ENOENT;
    uint64_t key = plan_key(&executable);
    long fd = open_in(folder, key, O_RDONLY);
    struct timespec nap = {0, FIRST_NAP_NS};
    long asking = -EAGAIN;
    for (int naps = 0; fd == -ENOENT && naps < MOST_NAPS && recorder_listens(folder); naps++) {
        asking = asking ? ask_for_plan(folder, key) : 0;
        if (asking && asking != -EAGAIN)
            break;
        SYSCALL(clock_nanosleep, CLOCK_MONOTONIC, 0, &nap, NULL);
        nap.tv_nsec += nap.tv_nsec < LONGEST_NAP_NS ? nap.tv_nsec / 2 : 0;
        fd = open_in(folder, key, O_RDONLY);
    }
    return fd;
}

static const struct annex *load_annex(long fd, uintptr_t address, size_t size)
{
    long mapped =
        SYSCALL(mmap, address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (syscall_failed(mapped))
        return NULL;
    struct annex *annex = (struct annex *)mapped;
    if ((uintptr_t)mapped == address && SYSCALL(read, fd, annex, size) == (long)size) {
        annex->thunk = (uintptr_t)patch_thunk;
        if (SYSCALL(mprotect, annex, size, PROT_READ | PROT_EXEC) == 0)
            return annex;
    }
    SYSCALL(munmap, annex, size);
    return NULL;
}

static bool apply(const struct patch *patch)
{
    /* Volatile, or the loops would become calls into the C library. */
    volatile uint8_t *entry = (uint8_t *)patch + patch->to_entry;
    for (size_t i = 0; i < PATCH_JUMP_SIZE; i++)
        if (entry[i] != patch->first_bytes[i])
            return false;
    /* It stays executable throughout: a security module may not let it become so again. */
    uintptr_t page = (uintptr_t)entry & -(uintptr_t)PAGE;
    if (SYSCALL(mprotect, page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    for (size_t i = 0; i < PATCH_JUMP_SIZE; i++)
        entry[i] = patch->jump[i];
    SYSCALL(mprotect, page, PAGE, PROT_READ | PROT_EXEC);
    return true;
}

static enum plan_verdict follow(long fd, const struct link_map *executable)
{
    struct plan plan;
    /* When the loader is run as a command, the plan is the loader's. */
    if (SYSCALL(read, fd, &plan, sizeof plan) != sizeof plan ||
        executable->l_addr + plan.dynamic_section != (uintptr_t)executable->l_ld)
        return PLAN_UNKNOWN;
    if (plan.verdict != PLAN_PATCH)
        return plan.verdict;
    const struct annex *annex =
        load_annex(fd, executable->l_addr + plan.annex_address, plan.annex_size);
    if (!annex)
        return PLAN_REFUSED;
    for (uint32_t i = 0; i < annex->count; i++) {
        if (!apply(&annex->patches[i])) {
            attachment.is_closed = true;
            return PLAN_REFUSED;
        }
    }
    patching.has_malloc = plan.has_malloc;
    return PLAN_PATCH;
}

static void patch_executable(void)
{
    char *const *environment = program_environment();
    const char *folder = environment_value(environment, "LIBTRACE_DIR");
    const char *recorder = environment_value(environment, "LIBTRACE_RECORDER");
    if (!folder || !recorder || !text_equals(recorder, "1") || program_is_privileged())
        return;
    filters_inherit(environment);
    long fd = open_plan(folder);
    if (fd < 0)
        return;
    const struct link_map *executable = own_module_before_relocation(environment);
    while (executable->l_prev)
        executable = executable->l_prev;
    patching.verdict = follow(fd, executable);
    SYSCALL(close, fd);
}

static void do_nothing(void)
{
}

__attribute__((used)) static void (*resolve(void))(void)
{
    if (!attachment.is_injected && program_is_being_loaded())
        patch_executable();
    return do_nothing;
}

static void resolved_last(void) __attribute__((ifunc("resolve")));
__attribute__((used)) static void (*const keeps_the_resolver)(void) = resolved_last;
