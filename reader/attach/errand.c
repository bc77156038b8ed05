#include "reader/attach/errand.h"

#include <cpuid.h>
#include <string.h>

#include "reader/attach/threads.h"

enum { PATIENCE_S = 30, NAP_US = 100 };

struct dispatch {
    struct target *target;
    struct stacks *stacks;
    const GArray *unsafe_code;
    errand_composer *compose;
    void *data;
    gint64 borrowed_at_us;
};

uint64_t errand_bytes(struct errand *errand, const void *bytes, size_t size)
{
    size_t start = errand->data_used;
    errand->data_used += (size + sizeof(uint64_t) - 1) & -sizeof(uint64_t);
    g_assert(errand->data_used <= sizeof errand->work.data);
    memcpy(errand->work.data + start, bytes, size);
    return errand->borrowed.target->work_area + WORK_DATA + start;
}

uint64_t errand_number(struct errand *errand, uint64_t number)
{
    return errand_bytes(errand, &number, sizeof number);
}

uint64_t errand_pointer_to(struct errand *errand, const char *text)
{
    return errand_number(errand, errand_bytes(errand, text, strlen(text) + 1));
}

uint64_t errand_add_call(struct errand *errand, uint64_t function, const uint64_t *arguments)
{
    g_assert(function && errand->call_count + 1 < G_N_ELEMENTS(errand->work.calls));
    struct runner_call *call = &errand->work.calls[errand->call_count];
    call->function = function;
    for (size_t i = 0; i < G_N_ELEMENTS(call->arguments); i++)
        call->arguments[i] = arguments[i] ? arguments[i] : errand_number(errand, 0);
    return errand->borrowed.target->work_area + WORK_CALLS + errand->call_count++ * CALL_SIZE +
           CALL_RESULT;
}

bool errand_check_none_runs(const struct target *target, const struct stopped_process *process,
                            GError **error)
{
    if (!target->work_area)
        return true;
    struct address_range code = {target->runner + (uint64_t)(runner_start - runner_code),
                                 target->runner +
                                     (uint64_t)(runner_has_left_work_area - runner_code)};
    uint64_t is_done = 0;
    if (!target_read(target, target->work_area + WORK_IS_DONE, &is_done, sizeof is_done, error))
        return false;
    /* The reader may have died before it sent the thread off, or this may be a forked child. */
    bool runs = !is_done && any_thread_is_in(target, process, code);
    for (size_t i = 0; !is_done && i < process->thread_count; i++)
        runs |= process->threads[i].registers.stack_pointer - target->work_area < WORK_SIZE;
    return !runs || not_yet(error, "one of its threads was at work for an earlier tracereader");
}

static void fill_header(struct work_area *work, const struct remote_module *libc)
{
    unsigned a = 0, b = 0, features = 0, d = 0;
    __get_cpuid(1, &a, &b, &features, &d);
    work->has_xsave = (features & bit_OSXSAVE) != 0;
    work->blocked_signals = BLOCKED_SIGNALS;
    work->errno_location = remote_module_address(libc, "__errno_location");
    /* Both are in the C library's TLS block, since glibc 2.34. */
    const Elf64_Sym *own_errno = remote_module_symbol(libc, "errno");
    const Elf64_Sym *dlerror = remote_module_symbol(libc, "__libc_dlerror_result");
    work->to_dlerror =
        own_errno && dlerror ? (int64_t)(dlerror->st_value - own_errno->st_value) : 0;
}

static bool dispatch_errand(const struct stopped_process *process, void *data, GError **error)
{
    struct dispatch *dispatch = data;
    struct target *target = dispatch->target;
    dispatch->borrowed_at_us = g_get_monotonic_time();
    if (!target_check_loader_is_idle(target, error) ||
        !errand_check_none_runs(target, process, error))
        return false;
    g_autoptr(GArray) unsafe_code = g_array_copy((GArray *)dispatch->unsafe_code);
    address_ranges_add(unsafe_code, target->runner,
                       target->runner ? (uint64_t)(runner_end - runner_code) : 0);
    const struct stopped_thread *thread =
        thread_to_borrow(target, dispatch->stacks, process, unsafe_code);
    if (!thread)
        return not_yet(error, "each of its threads was within the allocator, the loader or a "
                              "signal's handler, or may have held a lock of the C library");

    g_autofree struct errand *errand = g_new0(struct errand, 1);
    errand->borrowed = (struct borrowed){.target = target, .process = process, .thread = thread};
    errand->stacks = dispatch->stacks;
    fill_header(&errand->work, target->libc);
    return borrowed_begin(&errand->borrowed, error) &&
           borrowed_map_runner(&errand->borrowed, error) &&
           dispatch->compose(errand, dispatch->data, error) &&
           target_write(target, target->work_area, &errand->work, WORK_DATA + errand->data_used,
                        error) &&
           borrowed_send_off(&errand->borrowed, error);
}

static bool await_errand(const struct dispatch *dispatch, GError **error)
{
    struct target *target = dispatch->target;
    uint64_t is_done = 0;
    while (target_read(target, target->work_area + WORK_IS_DONE, &is_done, sizeof is_done, error)) {
        gint64 away_us = g_get_monotonic_time() - dispatch->borrowed_at_us;
        target->longest_pause_ns = MAX(target->longest_pause_ns, (uint64_t)away_us * 1000);
        if (is_done)
            return true;
        if (away_us > PATIENCE_S * G_USEC_PER_SEC)
            return fail(error, "it has not done its part within %d s", PATIENCE_S);
        g_usleep(NAP_US);
    }
    return false;
}

bool errand_run(struct target *target, const GArray *unsafe_code, errand_composer *compose,
                void *data, GError **error)
{
    if (!remote_module_address(target->libc, "__errno_location"))
        return fail(error, "the symbols of its C library cannot be read");
    struct dispatch dispatch = {target, stacks_new(target, error), unsafe_code, compose, data, 0};
    bool is_done = dispatch.stacks &&
                   target_while_stopped(target, dispatch_errand, &dispatch, error) &&
                   await_errand(&dispatch, error);
    stacks_free(dispatch.stacks);
    return is_done;
}
