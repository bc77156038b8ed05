#include "reader/attach/attach.h"

#include <string.h>
#include <unistd.h>

#include "reader/attach/bindings.h"
#include "reader/attach/detach.h"
#include "reader/attach/library.h"
#include "reader/attach/patches.h"
#include "reader/attach/seccomp.h"
#include "reader/inspect/status.h"
#include "ringbuf/format/layout.h"

struct attaching {
    struct target target;
    struct attachment attachment;
    struct allocators allocators;
    struct placement placement;
    struct attach_request request;
    uint64_t request_address, answer; /* in the process */
};

static bool exists_for(const struct target *target, const char *path)
{
    g_autofree char *inside = g_strdup_printf("/proc/%d/root%s", target->tid, path);
    return access(inside, F_OK) == 0;
}

/* The folder of this process's environment, where the other can have it too: a reader with no
 * arguments looks there. */
static char **choose_folder(char **environment, const struct target *target, const char *given)
{
    const char *own = g_getenv("LIBTRACE_DIR");
    g_autofree char *folder =
        given || (own && *own) ? g_canonicalize_filename(given ? given : own, NULL) : NULL;
    g_autofree char *parent = folder ? g_path_get_dirname(folder) : NULL;
    if (given || (folder && exists_for(target, parent)))
        return g_environ_setenv(environment, "LIBTRACE_DIR", folder, true);
    const char *temporary = g_getenv("TMPDIR");
    if (temporary && *temporary == '/' && exists_for(target, temporary) &&
        proc_status_number(target->tid, "Uid") == (long)getuid())
        return g_environ_setenv(environment, "TMPDIR", temporary, true);
    return environment;
}

static char **add_settings(char **environment, char *const *settings)
{
    static const char *const not_for_it[] = {"LIBTRACE_DIR", "LIBTRACE_RECORDER",
                                             "LIBTRACE_SECCOMP", "LIBTRACE_UNWIND", NULL};
    for (; settings && *settings; settings++) {
        g_auto(GStrv) parts = g_strsplit(*settings, "=", 2);
        if (g_str_has_prefix(*settings, "LIBTRACE_") && parts[1] &&
            !g_strv_contains(not_for_it, parts[0]))
            environment = g_environ_setenv(environment, parts[0], parts[1], true);
    }
    return environment;
}

static bool write_settings(struct attaching *attaching, const struct attach_options *options,
                           GError **error)
{
    g_auto(GStrv) own = g_get_environ();
    g_auto(GStrv) environment = choose_folder(NULL, &attaching->target, options->folder);
    environment = add_settings(add_settings(environment, own), options->settings);
    char *at = attaching->request.settings;
    const char *end = at + sizeof attaching->request.settings - 1;
    for (char **each = environment; each && *each; each++) {
        if (strlen(*each) >= (size_t)(end - at))
            return fail(error, "the settings are too long");
        at = stpcpy(at, *each) + 1;
    }
    return true;
}

static bool is_attached(const struct target *target, const struct attachment *attachment)
{
    struct ring_header header;
    uint64_t address = attachment->is_closed ? 0 : attached_header(target, attachment);
    return address && target_read(target, address, &header, sizeof header, NULL) && !header.end &&
           header.obstacle != RING_HALF_ATTACHED;
}

/* Leaves the code as it was before any attachment. */
static bool undo_earlier(struct attaching *attaching, GError **error)
{
    struct target *target = &attaching->target;
    if (!library_read(target, &attaching->attachment, error))
        return false;
    if (is_attached(target, &attaching->attachment))
        return fail(error, "it is attached already; 'tracereader control' changes its mode, and "
                           "'tracereader detach' ends its trace");
    if (!attachment_undo(target, &attaching->attachment, error))
        return false;
    /* Symbols that have been read may have pointed at hooks. */
    return !attaching->attachment.has_image || target_list_modules(target, error);
}

static bool load(struct attaching *attaching, const char *path, GError **error)
{
    struct target *target = &attaching->target;
    return library_load(target, path, attaching->allocators.locking_code, error) &&
           library_read(target, &attaching->attachment, error);
}

static bool note_runner(struct attaching *attaching, GError **error)
{
    const struct target *target = &attaching->target;
    attaching->attachment.runner = target->runner;
    attaching->attachment.work_area = target->work_area;
    return library_store(target, &attaching->attachment, runner, error) &&
           library_store(target, &attaching->attachment, work_area, error);
}

static void request_direct_hooks(struct attaching *attaching)
{
    const GArray *all = attaching->allocators.all;
    for (guint a = 0; a < all->len; a++) {
        const struct allocator *allocator = &g_array_index(all, struct allocator, a);
        uint64_t annex =
            g_array_index(attaching->placement.annexes, struct placed_annex, a).address;
        if (!allocator->is_direct)
            continue;
        for (size_t i = 0; i < DIRECT_COUNT; i++)
            attaching->request.originals[i] = annex_trampoline(annex, i);
        attaching->request.inner_start = allocator->inner_frees.start;
        attaching->request.inner_size = allocator->inner_frees.end - allocator->inner_frees.start;
    }
}

static bool compose_start(struct errand *errand, void *data, GError **error)
{
    struct attaching *attaching = data;
    struct attachment *attachment = &attaching->attachment;
    if (!note_runner(attaching, error) ||
        (attachment->has_image && !attachment_prepare_release(errand, attachment, error)) ||
        !annexes_place(&attaching->placement, &attaching->allocators, attachment, &errand->borrowed,
                       error))
        return false;
    request_direct_hooks(attaching);
    attaching->request_address =
        errand_bytes(errand, &attaching->request, sizeof attaching->request);
    attaching->answer =
        errand_call(errand, attachment->start, errand_number(errand, attaching->request_address));
    return true;
}

static bool start_ring(struct attaching *attaching, GError **error)
{
    struct target *target = &attaching->target;
    struct attach_request *request = &attaching->request;
    uint8_t has_started = false;
    if (!errand_run(target, attaching->allocators.locking_code, compose_start, attaching, error) ||
        !target_read(target, attaching->answer, &has_started, sizeof has_started, error) ||
        !target_read(target, attaching->request_address, request, sizeof *request, error))
        return false;
    request->problem[sizeof request->problem - 1] = '\0';
    const char *cause = strstr(request->problem, "cannot write");
    return has_started || fail(error, "it %s; --dir names another folder, as the process sees it",
                               cause ? cause : "cannot create its ring");
}

/* Until the last two stores, the patches only forward and readers know that the ring is empty. */
static bool open_hooks(const struct stopped_process *process, void *data, GError **error)
{
    struct attaching *attaching = data;
    const struct target *target = &attaching->target;
    struct attachment *attachment = &attaching->attachment;
    uint64_t obstacle =
        attached_header(target, attachment) + offsetof(struct ring_header, obstacle);
    attachment->is_closed = false;
    return target_check_loader_is_idle(target, error) &&
           patches_apply(target, process, &attaching->placement, error) &&
           bindings_set(target, attachment, BIND_TO_HOOKS, error) &&
           library_store(target, attachment, is_closed, error) &&
           target_write(target, obstacle, &(uint32_t){RING_NO_OBSTACLE}, sizeof(uint32_t), error);
}

static bool attach(struct attaching *attaching, const struct attach_options *options,
                   GError **error)
{
    struct target *target = &attaching->target;
    if (!write_settings(attaching, options, error) || !seccomp_check(target, error) ||
        !target_list_modules(target, error) ||
        (target->library && !undo_earlier(attaching, error)) ||
        !allocators_find(&attaching->allocators, target, options->pools, error) ||
        (!target->library && !load(attaching, options->library, error)))
        return false;
    if (start_ring(attaching, error) && target_while_stopped(target, open_hooks, attaching, error))
        return true;
    if (attachment_undo(target, &attaching->attachment, NULL))
        attachment_try_release(target, &attaching->attachment);
    return false;
}

bool attach_process(int pid, const struct attach_options *options, uint64_t *pause_ns,
                    GError **error)
{
    g_autofree struct attaching *attaching = g_new0(struct attaching, 1);
    bool is_done = target_open(&attaching->target, pid, error) && attach(attaching, options, error);
    *pause_ns = attaching->target.longest_pause_ns;
    placement_clear(&attaching->placement);
    allocators_clear(&attaching->allocators);
    target_close(&attaching->target);
    if (!is_done)
        target_name_in_error(error, "attach to", pid);
    return is_done;
}
