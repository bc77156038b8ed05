#include "preload/lifecycle/inspection.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>

#include "preload/loader/next.h"
#include "preload/loader/symbol_table.h"
#include "preload/state/guide.h"
#include "preload/state/settings.h"
#include "preload/state/thread.h"
#include "preload/system/memory.h"
#include "preload/system/text.h"
#include "preload/walker/unwinder.h"
#include "ringbuf/system/syscall.h"

enum {
    WAIT_STEP_NS = 10000000,
    MOST_SILENT_STEPS = 100,
    /* Between a handler and exit() there is one of the C library's, and perhaps a wrapper's. */
    MOST_FRAMES_IN_EXIT = 4,
    MOST_FRAMES_TO_MAIN = 1024,
};

_Static_assert((int)GUIDE_REGISTERS == (int)CFI_REGISTER_COUNT, "the guide has every register");
_Static_assert(ALLOCATOR_FAMILY_COUNT + 2 <= GUIDE_FOREIGN_MODULES, "and every module");

/* Only one thread of an image uses what is static below. */
static atomic_bool has_waited;

static const char *doorbell_path(void)
{
    static char path[PATH_MAX + sizeof RING_DOORBELL_NAME];
    struct text text = text_in(path, sizeof path);
    text_add(&text, settings.folder);
    text_add(&text, "/" RING_DOORBELL_NAME);
    return path;
}

static bool has_doorbell(void)
{
    struct stat status;
    return SYSCALL(newfstatat, AT_FDCWD, doorbell_path(), &status, AT_SYMLINK_NOFOLLOW) == 0;
}

static int64_t jemallocs_thread_locals(void)
{
    const struct link_map *module =
        guide.allocator_modules[0] ? module_at((const void *)guide.allocator_modules[0]) : NULL;
    return module && module->l_prev &&
                   allocator_family_in(module) == allocator_family_of(CALL_JEMALLOC)
               ? module_thread_locals(module)
               : 0;
}

void inspection_start_process(void)
{
    has_waited = false;
    /* By its exit the process may be shut out of the folder, and the recorder not have seen it. */
    if (settings.has_recorder && has_doorbell())
        process->ring.header->exit_wait = RING_EXIT_WATCHED;
    guide.ring_id = process->ring.header->identity.id;
    guide.newest_chunk = private_memory_list();
    guide.tracer_modules[0] = code_ranges.shim.start;
    guide.tracer_modules[1] = code_ranges.unwinder.start;
    for (size_t i = 0; i < ALLOCATOR_FAMILY_COUNT; i++) {
        guide.tracer_modules[2 + i] = code_ranges.companions[i].start;
        guide.allocator_modules[2 + i] = code_ranges.known_allocators[i].start;
    }
    guide.allocator_modules[0] = code_ranges.allocator_only_wraps ? 0 : code_ranges.allocator.start;
    guide.allocator_modules[1] = code_ranges.backend.start;
    guide.allocators_thread_locals = jemallocs_thread_locals();
    guide.c_library = (uintptr_t)next.clock_gettime;
    guide.thread_state = from_thread_pointer(&this_thread);
    guide.thread_state_size = sizeof this_thread;
    guide.is_resizing = from_thread_pointer(&this_thread.is_resizing);
    guide.newest_lane = lanes_list();
    guide.lane_next = offsetof(struct lane, next);
    guide.lane_argument = offsetof(struct lane, origin.argument);
    guide.thread_lists = NULL;
    process->ring.header->guide = (uintptr_t)&guide;
}

static bool step_out_of_shim(struct unwinder *unwinder)
{
    while (range_contains(&code_ranges.shim, unwinder->pc - 1))
        if (unwinder_step(unwinder) != STEP_DONE)
            return false;
    return true;
}

static void note_frame(const struct unwinder *unwinder)
{
    guide.exit.stack_pointer = unwinder->registers.values[PORT_SP];
    guide.exit.return_address = unwinder->pc;
    guide.exit.known_registers = unwinder->registers.known;
    for (size_t i = 0; i < GUIDE_REGISTERS; i++)
        guide.exit.registers[i] = unwinder->registers.values[i];
}

/* That is __libc_start_main and, since the version that glibc 2.34 gave it, one function between.
 * Any further one is a function that main has jumped to, and may hold blocks. */
static void note_callers_of_main(struct unwinder *unwinder)
{
    const struct link_map *c_library = module_at((const void *)guide.c_library);
    if (!c_library)
        return;
    struct symbol_table table = symbol_table_of(c_library);
    /* Both versions are one function, but the default's symbol may have been led to the hook. */
    uintptr_t outermost = (uintptr_t)symbol_table_find_old(&table, "__libc_start_main");
    table.wants_old_versions = true;
    bool has_one_between = symbol_table_find(&table, "__libc_start_main");
    uintptr_t start = unwinder->registers.values[PORT_SP];
    for (int i = 0; i < MOST_FRAMES_TO_MAIN; i++) {
        uintptr_t frame_start = unwinder->registers.values[PORT_SP];
        if (unwinder_step(unwinder) != STEP_DONE)
            return;
        uintptr_t function = unwinder->cfi.fde.code.start;
        uintptr_t frame_end = unwinder->registers.values[PORT_SP];
        if (function == outermost) {
            guide.exit.callers_of_main = (struct guide_range){start, frame_end};
            return;
        }
        bool may_be_between = has_one_between && module_at((const void *)function) == c_library;
        start = may_be_between ? frame_start : frame_end;
    }
}

static __attribute__((noinline)) void note_caller_of_exit(void)
{
    static struct stack_memory memory;
    static struct unwinder unwinder;
    guide.exit.thread_pointer = (uintptr_t)__builtin_thread_pointer();
    guide.exit.stack_pointer = 0;
    guide.exit.callers_of_main = (struct guide_range){0};
    unwinder.memory = &memory;
    unwinder.pc = port_capture_registers(&unwinder.registers);
    unwinder.interrupted = true;
    stack_memory_init(&memory, 0);
    stack_memory_begin_walk(&memory, (uintptr_t)__builtin_frame_address(0));
    if (!unwinder.pc || !step_out_of_shim(&unwinder))
        return;
    note_frame(&unwinder);
    for (int i = 0; i < MOST_FRAMES_IN_EXIT && unwinder_step(&unwinder) == STEP_DONE; i++) {
        if (unwinder.cfi.fde.code.start == (uintptr_t)next.exit) {
            if (step_out_of_shim(&unwinder)) {
                note_frame(&unwinder);
                note_callers_of_main(&unwinder);
            }
            return;
        }
    }
}

/* Opens the doorbell and closes it again. -ENXIO says that the recorder has died. */
static long use_doorbell(int access)
{
    long fd = SYSCALL(openat, AT_FDCWD, doorbell_path(),
                      access | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return fd;
    /* As its own reader, it cannot get SIGPIPE. */
    if (access == O_RDWR)
        SYSCALL(write, fd, "", 1);
    SYSCALL(close, fd);
    return 0;
}

static bool recorder_may_come(const struct ring_header *header)
{
    uint64_t heartbeat = header->recorder_heartbeat;
    return heartbeat && heartbeat != header->abandoned_heartbeat;
}

/* Steps are counted, and not time: the recorder may have been stopped along with this process. */
static void wait_until_released(struct ring_header *header)
{
    uint64_t heartbeat = header->recorder_heartbeat;
    for (int silent_steps = 0; silent_steps < MOST_SILENT_STEPS && recorder_may_come(header) &&
                               header->exit_wait == RING_EXIT_WAITING;) {
        long result = SYSCALL(futex, &header->exit_wait, FUTEX_WAIT, RING_EXIT_WAITING,
                              &(struct timespec){.tv_nsec = WAIT_STEP_NS});
        if (result && result != -ETIMEDOUT && result != -EINTR)
            break;
        silent_steps = header->recorder_heartbeat == heartbeat ? silent_steps + 1 : 0;
        heartbeat = header->recorder_heartbeat;
    }
    header->exit_wait = RING_EXIT_RELEASED;
}

void inspection_await_at_exit(void)
{
    struct ring_header *header = process->ring.header;
    if (!recorder_may_come(header) || atomic_exchange(&has_waited, true))
        return;
    /* A process that has changed its user or its root, or has no descriptor left, cannot ring.
     * The recorder then finds its request in the header. */
    long refusal = use_doorbell(O_WRONLY);
    if (refusal == -ENXIO || (refusal && header->exit_wait != RING_EXIT_WATCHED))
        return;
    note_caller_of_exit();
    header->exit_wait = RING_EXIT_WAITING;
    use_doorbell(O_RDWR);
    wait_until_released(header);
}
