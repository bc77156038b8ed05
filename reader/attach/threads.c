#include "reader/attach/threads.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "reader/base/containers.h"

/* Those of the C library that may wait, or call the program, with a lock that dlopen needs. */
static const char *const locking_functions[] = {
    "malloc",
    "calloc",
    "realloc",
    "free",
    "memalign",
    "posix_memalign",
    "aligned_alloc",
    "malloc_trim",
    "malloc_stats",
    "malloc_info",
    "fork",
    "__libc_fork",
    "daemon",
    "pthread_create",
    "posix_spawn",
    "posix_spawnp",
    "exit",
    "dl_iterate_phdr",
    NULL,
};

/* Those that wait on a futex for the program's sake. */
static const char *const waiting_functions[] = {"pthread_cond_wait", "pthread_mutex_lock",
                                                "syscall", NULL};

/* Hooks that hold nothing while the function behind them runs, which can take for ever. */
static const char *const waiting_hooks[] = {"wait",
                                            "waitpid",
                                            "wait3",
                                            "wait4",
                                            "waitid",
                                            "system",
                                            "syscall",
                                            "pthread_join",
                                            "thrd_join",
                                            "pthread_timedjoin_np",
                                            "pthread_clockjoin_np",
                                            NULL};

/* A name may have several versions. */
static bool is_in_one_of(const struct remote_module *module, const char *const *names,
                         uint64_t address)
{
    const GPtrArray *all = module->functions->all;
    for (guint i = 0; address_range_contains(module->range, address) && i < all->len; i++) {
        const struct function *function = all->pdata[i];
        if (function_contains(function, address) && g_strv_contains(names, function->name))
            return true;
    }
    return false;
}

/* Before glibc 2.34, part of it is libpthread. */
static struct remote_module *c_library_at(const struct target *target, uint64_t address)
{
    struct remote_module *threads = remote_module_named(target->modules, "libpthread.so.0");
    if (threads && address_range_contains(threads->range, address)) {
        remote_module_read_symbols(threads);
        return threads;
    }
    return address_range_contains(target->libc->range, address) ? target->libc : NULL;
}

static bool is_in_listed_module(const struct target *target, uint64_t address)
{
    FOR_EACH_POINTER (const struct remote_module, module, target->modules)
        if (address_range_contains(module->range, address))
            return true;
    return false;
}

static const struct frame *frame_at(const GArray *frames, guint index)
{
    return &g_array_index(frames, struct frame, index);
}

static bool is_inside_library(const struct target *target, const GArray *frames, guint index)
{
    uint64_t address = frame_at(frames, index)->address;
    /* A trampoline has no unwind data, so a hook that has called it would not show. */
    if (address_ranges_contain(target->annexes, address))
        return true;
    return target->library && address_range_contains(target->library->range, address) &&
           !(index > 0 && !frame_at(frames, index)->is_interrupted &&
             is_in_one_of(target->library, waiting_hooks, address));
}

static bool waits_for_program(const struct target *target, const struct stopped_thread *thread,
                              const GArray *frames)
{
    const struct user_regs_struct *general = &thread->registers.general;
    if (general->orig_rax == SYS_sched_yield)
        return true;
    if (!registers_show_a_wait(&thread->registers))
        return false;
    /* The C library's own locks use plain FUTEX_WAIT. */
    if (general->orig_rax != SYS_futex || (general->rsi & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET)
        return true;
    for (guint i = 0; i < frames->len; i++) {
        const struct remote_module *module = c_library_at(target, frame_at(frames, i)->address);
        if (!module || is_in_one_of(module, waiting_functions, frame_at(frames, i)->address))
            return module;
    }
    return false;
}

static bool can_be_borrowed(const struct target *target, struct stacks *stacks,
                            const struct stopped_thread *thread, const GArray *unsafe_code)
{
    if (!thread_has_storage(target, thread))
        return false;
    g_autoptr(GArray) frames = stacks_walk(stacks, thread);
    for (guint i = 0; i < frames->len; i++) {
        uint64_t address = frame_at(frames, i)->address;
        const struct remote_module *c_library = c_library_at(target, address);
        if (frame_at(frames, i)->is_interrupted || address_ranges_contain(unsafe_code, address) ||
            address_range_contains(target->loader->range, address) ||
            is_inside_library(target, frames, i) ||
            (c_library && is_in_one_of(c_library, locking_functions, address)))
            return false;
    }
    /* Most of the C library's functions have no names, so only one that waits can be judged. The
     * kernel's vDSO is in no listed module, and does the work of its caller. */
    guint innermost = frames->len > 1 && !is_in_listed_module(target, frame_at(frames, 0)->address);
    if (!frames->len || !c_library_at(target, frame_at(frames, innermost)->address))
        return frames->len;
    return frames->len > 1 && waits_for_program(target, thread, frames);
}

const struct stopped_thread *thread_to_borrow(const struct target *target, struct stacks *stacks,
                                              const struct stopped_process *process,
                                              const GArray *unsafe_code)
{
    /* Each walk lengthens the pause. */
    enum { MOST_WALKS = 32 };
    size_t count = process->thread_count;
    size_t first = count > MOST_WALKS ? (size_t)g_random_int_range(0, (int)count) : 0;
    size_t walks = 0;
    for (size_t i = 0; count && i < 2 * count && walks < MOST_WALKS; i++) {
        const struct stopped_thread *thread = &process->threads[(first + i) % count];
        if (registers_show_a_wait(&thread->registers) != (i < count))
            continue;
        walks++;
        if (can_be_borrowed(target, stacks, thread, unsafe_code))
            return thread;
    }
    return NULL;
}

bool thread_has_storage(const struct target *target, const struct stopped_thread *thread)
{
    uint64_t pointer = thread->registers.thread_pointer;
    struct {
        uint64_t itself, modules, descriptor;
    } header;
    return target_read(target, pointer, &header, sizeof header, NULL) && header.itself == pointer &&
           header.descriptor == pointer;
}

static bool is_marked_busy(const struct target *target, const struct stopped_thread *thread,
                           const struct attachment *attachment)
{
    for (size_t i = 0; i < G_N_ELEMENTS(attachment->busy_flags); i++) {
        uint8_t flag = 0;
        target_read(target, thread->registers.thread_pointer + (uint64_t)attachment->busy_flags[i],
                    &flag, sizeof flag, NULL);
        if (flag)
            return true;
    }
    return false;
}

static bool stack_mentions_library(const struct target *target, const struct stopped_thread *thread)
{
    g_autoptr(GArray) words = stack_words(target, thread);
    for (guint i = 0; i < words->len; i++)
        if (address_range_contains(target->library->range, g_array_index(words, uint64_t, i)))
            return true;
    return false;
}

bool thread_uses_library(const struct target *target, struct stacks *stacks,
                         const struct stopped_thread *thread, const struct attachment *attachment)
{
    if (!thread_has_storage(target, thread))
        return false;
    if (is_marked_busy(target, thread, attachment))
        return true;
    /* This spares most walks. A return address would be among the words. */
    if (registers_show_a_wait(&thread->registers) && !stack_mentions_library(target, thread))
        return false;
    g_autoptr(GArray) frames = stacks_walk(stacks, thread);
    for (guint i = 0; i < frames->len; i++)
        if (is_inside_library(target, frames, i))
            return true;
    return !frames->len;
}
