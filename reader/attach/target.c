#include "reader/attach/target.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "reader/inspect/namespaces.h"
#include "reader/inspect/status.h"

enum { USUAL_PATIENCE_MS = 5000, SHORTEST_NAP_US = 100, LONGEST_NAP_US = 5000 };

#define STOPPED "it is stopped; let it go on first, as with 'kill -CONT'"

static G_DEFINE_QUARK(not_yet, not_yet)

    bool not_yet(GError **error, const char *reason)
{
    g_set_error_literal(error, not_yet_quark(), 0, reason);
    return false;
}

bool target_read(const struct target *target, uint64_t address, void *bytes, size_t size,
                 GError **error)
{
    return process_memory_read(target->memory, address, bytes, size) == size ||
           fail(error, "it has ended, or its memory has changed");
}

bool target_write(const struct target *target, uint64_t address, const void *bytes, size_t size,
                  GError **error)
{
    return process_memory_write(target->memory, address, bytes, size, error);
}

static bool check_state(const struct target *target, GError **error)
{
    /* libdw takes one id for both /proc and ptrace. */
    if (!proc_is_of_own_namespace())
        return fail(error, "/proc is that of another pid namespace; mount one for this");
    g_autofree char *state = proc_status_field(target->tid, "State");
    if (!state)
        return fail(error, "there is no such process");
    if (proc_status_number(target->tid, "Tgid") != target->pid)
        return fail(error, "it is a thread of process %ld",
                    proc_status_number(target->tid, "Tgid"));
    g_autofree char *memory = proc_status_field(target->tid, "VmSize");
    if (!memory)
        return fail(error, "it has ended, or is part of the kernel");
    if (*state == 'T')
        return fail(error, STOPPED);
    g_autofree char *features = proc_status_field(target->tid, "x86_Thread_features");
    return !features || !strstr(features, "shstk") ||
           fail(error, "it has a shadow stack, which forbids the jumps that attaching needs");
}

static bool take_lock(struct target *target, GError **error)
{
    target->lock = proc_open(target->pid, "", O_RDONLY | O_DIRECTORY);
    return flock(target->lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           fail(error, "another tracereader is attaching to it, or detaching");
}

static uint64_t auxiliary_value(const char *vector, size_t size, uint64_t type)
{
    const Elf64_auxv_t *entries = (const void *)vector;
    for (size_t i = 0; i < size / sizeof *entries; i++)
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    return 0;
}

static bool find_loader(struct target *target, GError **error)
{
    g_autoptr(GArray) map = memory_map_read(target->pid, error);
    size_t size = 0;
    g_autofree char *vector = map ? proc_read(target->tid, "auxv", &size, error) : NULL;
    if (!vector)
        return false;
    if (auxiliary_value(vector, size, AT_PHENT) != sizeof(Elf64_Phdr))
        return fail(error, "it is not a 64-bit program, as libtrace.so is");
    target->random_address = auxiliary_value(vector, size, AT_RANDOM);
    if (!target_read(target, target->random_address, target->random, sizeof target->random, error))
        return false;

    /* The loader may have been run as a command. */
    uint64_t base = auxiliary_value(vector, size, AT_BASE);
    target->loader = remote_module_read(target->memory, map,
                                        base ? base : auxiliary_value(vector, size, AT_PHDR));
    if (target->loader)
        remote_module_read_symbols(target->loader);
    if (target->loader && remote_module_symbol(target->loader, "_rtld_global"))
        return true;
    if (!base)
        return fail(error, "it is statically linked, so it cannot load libtrace.so");
    return fail(error, "its C library is %s, and libtrace.so needs glibc",
                target->loader && strstr(target->loader->path, "musl") ? "musl"
                                                                       : "another, such as musl");
}

bool target_open(struct target *target, pid_t pid, GError **error)
{
    *target = (struct target){.pid = pid,
                              .tid = proc_live_thread(pid),
                              .lock = -1,
                              .annexes = address_ranges_new(),
                              .patience_ms = USUAL_PATIENCE_MS};
    return check_state(target, error) && (target->memory = process_memory_open(pid, error)) &&
           take_lock(target, error) && find_loader(target, error);
}

void target_close(struct target *target)
{
    g_clear_pointer(&target->modules, g_ptr_array_unref);
    g_array_unref(target->annexes);
    remote_module_free(target->loader);
    process_memory_close(target->memory);
    if (target->lock >= 0)
        close(target->lock);
}

struct attempt {
    struct target *target;
    stopped_work *work;
    void *data;
};

static bool attempt_work(const struct stopped_process *process, void *data, GError **error)
{
    const struct attempt *attempt = data;
    const struct target *target = attempt->target;
    for (size_t i = 0; i < process->thread_count; i++)
        if (process->threads[i].was_stopped)
            return fail(error, STOPPED);
    uint8_t random[sizeof target->random];
    if (!target_read(target, target->random_address, random, sizeof random, NULL) ||
        memcmp(random, target->random, sizeof random) != 0)
        return fail(error, "it has just ended, or executed another program");
    return attempt->work(process, attempt->data, error);
}

bool target_while_stopped(struct target *target, stopped_work *work, void *data, GError **error)
{
    gint64 start_us = g_get_monotonic_time();
    for (;;) {
        g_autoptr(GError) problem = NULL;
        uint64_t stopped_ns = 0;
        bool is_done =
            process_while_stopped(target->pid, attempt_work, &(struct attempt){target, work, data},
                                  &stopped_ns, &problem);
        target->longest_pause_ns = MAX(target->longest_pause_ns, stopped_ns);
        if (is_done)
            return true;
        if (problem->domain != not_yet_quark())
            return fail(error, "%s", problem->message);
        gint64 waited_us = g_get_monotonic_time() - start_us;
        if (waited_us / 1000 > target->patience_ms)
            return fail(error, "for %d s, %s", target->patience_ms / 1000, problem->message);
        /* It runs for most of the time, and is met at no fixed step of its loop. */
        gint64 nap_us =
            CLAMP(waited_us / 16, SHORTEST_NAP_US, LONGEST_NAP_US) + (gint64)stopped_ns / 1000;
        g_usleep((gulong)((double)nap_us * g_random_double_range(1, 2)));
    }
}

/* Where the locks are is the loader's secret, but a recursive mutex that is held is easy to tell.
 */
bool target_check_loader_is_idle(const struct target *target, GError **error)
{
    enum { LARGEST_STATE = 1 << 20 };
    const Elf64_Sym *symbol = remote_module_symbol(target->loader, "_rtld_global");
    size_t size = MIN(symbol->st_size, LARGEST_STATE);
    g_autofree char *state = g_malloc(size);
    if (!target_read(target, target->loader->bias + symbol->st_value, state, size, error))
        return false;
    for (size_t at = 0; at + sizeof(pthread_mutex_t) <= size; at += sizeof(uint64_t)) {
        const struct __pthread_mutex_s *mutex = (const void *)(state + at);
        if (mutex->__kind == PTHREAD_MUTEX_RECURSIVE &&
            (mutex->__lock == 1 || mutex->__lock == 2) && mutex->__owner > 0 &&
            mutex->__count > 0 && mutex->__nusers > 0 && !mutex->__list.__next)
            return not_yet(error, "one of its threads held the loader's lock");
    }
    return true;
}

static bool list_modules(G_GNUC_UNUSED const struct stopped_process *process, void *data,
                         GError **error)
{
    struct target *target = data;
    g_autoptr(GArray) map =
        target_check_loader_is_idle(target, error) ? memory_map_read(target->pid, error) : NULL;
    if (!map)
        return false;
    g_clear_pointer(&target->modules, g_ptr_array_unref);
    target->modules = remote_modules_list(target->loader, map);
    target->libc = remote_module_named(target->modules, "libc.so.6");
    target->library = remote_module_named(target->modules, "libtrace.so");
    return target->libc || not_yet(error, "it had not loaded the C library");
}

bool target_list_modules(struct target *target, GError **error)
{
    if (!target_while_stopped(target, list_modules, target, error))
        return false;
    remote_module_read_symbols(target->libc);
    if (target->library)
        remote_module_read_symbols(target->library);
    return true;
}

void target_name_in_error(GError **error, const char *verb, pid_t pid)
{
    /* Those of inspect/ name the process themselves. */
    if (error && !g_str_has_prefix((*error)->message, "cannot "))
        g_prefix_error(error, "cannot %s process %d: ", verb, pid);
}
