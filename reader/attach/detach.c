#include "reader/attach/detach.h"

#include "reader/attach/attach.h"
#include "reader/attach/bindings.h"
#include "reader/attach/library.h"
#include "reader/attach/patches.h"
#include "reader/attach/seccomp.h"
#include "reader/attach/threads.h"
#include "reader/base/containers.h"
#include "ringbuf/format/layout.h"
#include "ringbuf/system/clock.h"
#include "ringbuf/system/procfs.h"

enum { RELEASE_PATIENCE_MS = 1000, LARGEST_STORAGE = 1 << 16 };

uint64_t attached_header(const struct target *target, const struct attachment *attachment)
{
    uint64_t header = 0;
    target_read(target, attachment->header, &header, sizeof header, NULL);
    return header;
}

#define STORE_FIELD(field)                                                             \
    target_write(target, address + offsetof(struct ring_header, field), &header.field, \
                 sizeof header.field, error)

static bool end_ring(const struct target *target, uint64_t address, GError **error)
{
    struct ring_header header;
    if (!address || !target_read(target, address, &header, sizeof header, NULL) || header.end)
        return true;
    struct procfs own;
    procfs_init(&own);
    header.end_ns = ring_clock_ns(CLOCK_MONOTONIC) - (uint64_t)own.offsets.monotonic_ns +
                    (uint64_t)header.monotonic_offset_ns;
    header.end = RING_DETACHED;
    /* A thread that is still in a hook may yet raise the peak, so there is no checksum. */
    header.outcome_checksum = 0;
    return STORE_FIELD(outcome_checksum) && STORE_FIELD(end_ns) && STORE_FIELD(end);
}

/* The ring ends first, so that no reader takes it for the whole of a process that it misses calls
 * of. */
static bool close_hooks(const struct target *target, const struct attachment *attachment,
                        GError **error)
{
    const struct attachment closed = {.is_closed = true};
    if (!end_ring(target, attached_header(target, attachment), error) ||
        !library_store(target, &closed, is_closed, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(attachment->closing); i++) {
        const struct store *store = &attachment->closing[i];
        uint64_t value = store->value;
        if (!target_write(target, store->address, &value, MIN(store->size, sizeof value), error))
            return false;
    }
    return true;
}

struct undoing {
    struct target *target;
    struct attachment *attachment;
};

static bool undo(const struct stopped_process *process, void *data, GError **error)
{
    struct target *target = ((struct undoing *)data)->target;
    struct attachment *attachment = ((struct undoing *)data)->attachment;
    return errand_check_none_runs(target, process, error) &&
           target_check_loader_is_idle(target, error) && library_read(target, attachment, error) &&
           close_hooks(target, attachment, error) && patches_remove(target, attachment, error) &&
           bindings_set(target, attachment, BIND_TO_DEFINITIONS, error);
}

bool attachment_undo(struct target *target, struct attachment *attachment, GError **error)
{
    return target_while_stopped(target, undo, &(struct undoing){target, attachment}, error);
}

/* The part of the library's TLS block that starts as zeros. */
static bool zero_thread_state(const struct target *target, const struct stopped_thread *thread,
                              const struct attachment *attachment, GError **error)
{
    const GArray *segments = target->library->segments;
    FOR_EACH (const Elf64_Phdr, segment, segments) {
        size_t size = segment->p_memsz - segment->p_filesz;
        if (segment->p_type != PT_TLS || size > LARGEST_STORAGE)
            continue;
        g_autofree uint8_t *zeros = g_malloc0(size);
        uint64_t block = thread->registers.thread_pointer + (uint64_t)attachment->thread_storage;
        return target_write(target, block + segment->p_filesz, zeros, size, error);
    }
    return true;
}

bool attachment_prepare_release(struct errand *errand, const struct attachment *attachment,
                                GError **error)
{
    const struct target *target = errand->borrowed.target;
    const struct stopped_process *process = errand->borrowed.process;
    /* Again, for a forked child may have been in the middle of its start. */
    if (!close_hooks(target, attachment, error))
        return false;
    uint32_t is_in_use;
    if (!target_read(target, attachment->threads_prepared, &is_in_use, sizeof is_in_use, error))
        return false;
    for (size_t i = 0; !is_in_use && i < process->thread_count; i++)
        is_in_use = thread_uses_library(target, errand->stacks, &process->threads[i], attachment);
    if (is_in_use)
        return not_yet(error, "one of its threads was still in a call from the last attachment");
    for (size_t i = 0; i < process->thread_count; i++)
        if (thread_has_storage(target, &process->threads[i]) &&
            !zero_thread_state(target, &process->threads[i], attachment, error))
            return false;
    return true;
}

static bool compose_release(struct errand *errand, void *data, GError **error)
{
    const struct attachment *attachment = data;
    return attachment_prepare_release(errand, attachment, error) &&
           errand_call(errand, attachment->release, 0);
}

void attachment_try_release(struct target *target, const struct attachment *attachment)
{
    g_autoptr(GArray) none = address_ranges_new();
    target->patience_ms = RELEASE_PATIENCE_MS;
    if (attachment->has_image)
        errand_run(target, none, compose_release, (void *)attachment, NULL);
}

static bool detach(struct target *target, GError **error)
{
    /* The code can be restored without any system call of the process's. */
    bool may_make_calls = seccomp_check(target, NULL);
    struct attachment attachment = {0};
    if (!target_list_modules(target, error) ||
        (target->library && !library_read(target, &attachment, error)))
        return false;
    if (!attachment.has_image)
        return fail(error, "nothing is attached to it");
    if (!attachment_undo(target, &attachment, error))
        return false;
    if (may_make_calls)
        attachment_try_release(target, &attachment);
    return true;
}

bool detach_process(int pid, uint64_t *pause_ns, GError **error)
{
    struct target target;
    bool is_done = target_open(&target, pid, error) && detach(&target, error);
    *pause_ns = target.longest_pause_ns;
    target_close(&target);
    if (!is_done)
        target_name_in_error(error, "detach from", pid);
    return is_done;
}
