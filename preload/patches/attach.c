/* The library's side of `tracereader attach`, which has a borrowed thread call these functions. */
#include "preload/lifecycle/start.h"
#include "preload/loader/next.h"
#include "preload/patches/thunk.h"
#include "preload/state/patching.h"
#include "preload/state/thread.h"
#include "preload/system/memory.h"
#include "preload/system/text.h"
#include "preload/system/warning.h"
#include "ringbuf/system/syscall.h"

enum { MOST_SETTINGS = 64 };

struct direct_calls direct_calls;

static struct redirection redirections[ATTACHMENT_MOST_REDIRECTIONS];

/* The fast paths set no guard of their own, and one patched function may lead to another. */
static void *call_guarded(size_t index, size_t first, size_t second)
{
    void *(*original)(size_t, size_t) = direct_calls.originals[index];
    in_patched_function = true;
    void *result = original(first, second);
    in_patched_function = false;
    return result;
}

static void *guarded_malloc(size_t size)
{
    return call_guarded(DIRECT_MALLOC, size, 0);
}

static void *guarded_calloc(size_t count, size_t size)
{
    return call_guarded(DIRECT_CALLOC, count, size);
}

static void *guarded_realloc(void *block, size_t size)
{
    return call_guarded(DIRECT_REALLOC, (size_t)block, size);
}

static void guarded_free(void *block)
{
    call_guarded(DIRECT_FREE, (size_t)block, 0);
}

static void forward_to_trampolines(const struct attach_request *request)
{
    for (size_t i = 0; i < DIRECT_COUNT; i++)
        direct_calls.originals[i] = (void *)request->originals[i];
    direct_calls.inner_start = request->inner_start;
    direct_calls.inner_size = request->inner_size;
    /* Of the C library's, only realloc leads to another. */
    bool is_glibcs = malloc_is_from("__libc_start_main");
    next.malloc = is_glibcs ? direct_calls.originals[DIRECT_MALLOC] : (void *)guarded_malloc;
    next.calloc = is_glibcs ? direct_calls.originals[DIRECT_CALLOC] : (void *)guarded_calloc;
    next.free = is_glibcs ? direct_calls.originals[DIRECT_FREE] : (void *)guarded_free;
    next.realloc = guarded_realloc;
    next.obstacle = RING_NO_OBSTACLE;
}

/* The program may have called mlockall long ago. The kernel keeps what is locked. */
static bool new_mappings_are_locked(void)
{
    long page = SYSCALL(mmap, 0, 1, PROT_READ | PROT_WRITE, PRIVATE_MEMORY_FLAGS, -1, 0);
    if (syscall_failed(page))
        return false;
    bool is_locked = SYSCALL(madvise, page, 1, MADV_DONTNEED) != 0;
    SYSCALL(munmap, page, 1);
    return is_locked;
}

static void release(void)
{
    if (attachment.has_image)
        process_forget_image();
    attachment.has_image = false;
}

static int start_under_lock(struct dl_phdr_info *info, size_t size, void *is_traced)
{
    (void)info, (void)size;
    *(bool *)is_traced = process_start_attached();
    return true;
}

static bool start(struct attach_request *request)
{
    release();
    if (request->originals[DIRECT_MALLOC])
        forward_to_trampolines(request);

    char *environment[MOST_SETTINGS + 1] = {0};
    char *setting = request->settings;
    for (size_t i = 0; i < MOST_SETTINGS && *setting; setting += strlen(setting) + 1)
        environment[i++] = setting;
    struct text problem = text_in(request->problem, sizeof request->problem);
    patching.settings = environment;
    diverted_warnings = &problem;
    attachment.has_image = true;
    /* The start reads the list of modules, which other threads could otherwise change. */
    bool is_traced = false;
    dl_iterate_phdr(start_under_lock, &is_traced);
    diverted_warnings = NULL;
    patching.settings = NULL;

    if (is_traced && new_mappings_are_locked()) {
        private_memory_expect_locking();
        private_memory_unlock();
        ring_area_unlock(&process->ring.tables);
        ring_area_unlock(&process->ring.blocks);
    }
    return is_traced;
}

static void add_redirection(const void *definition, const void *hook)
{
    if (definition && hook && attachment.redirection_count < ATTACHMENT_MOST_REDIRECTIONS)
        redirections[attachment.redirection_count++] =
            (struct redirection){(uintptr_t)definition, (uintptr_t)hook};
}

static void list_hooks(void)
{
    struct hooked_function function;
    for (size_t i = 0; next_function_at(i, &function); i++)
        if (!function.is_for_heap)
            add_redirection(function.definition, function.hook);
    struct symbol_table own = symbol_table_of(own_module());
    static const char *const without_next[] = {"execl", "execle", "execlp"};
    for (size_t i = 0; i < sizeof without_next / sizeof *without_next; i++)
        add_redirection(c_library_symbol(without_next[i]),
                        symbol_table_find(&own, without_next[i]));
    for (size_t i = 0; i < DIRECT_COUNT; i++)
        direct_calls.hooks[i] = symbol_table_find(&own, standard_shapes[i].name);
}

#define STORE(field, value)                                        \
    (struct store)                                                 \
    {                                                              \
        (uintptr_t) & process->field, sizeof process->field, value \
    }

/* It runs in the reader's dlopen, and so under the loader's lock. */
__attribute__((constructor)) static void introduce_library(void)
{
    if (!attachment.is_injected)
        return;
    next_ensure_resolved();
    /* A debugger would take the path that it was loaded by for one of its own descriptors. */
    struct text name = text_in(own_module()->l_name, strlen(own_module()->l_name) + 1);
    text_add(&name, "libtrace.so");
    list_hooks();

    attachment.thunk = (uintptr_t)patch_thunk;
    attachment.direct_entries[DIRECT_MALLOC] = (uintptr_t)enter_malloc;
    attachment.direct_entries[DIRECT_CALLOC] = (uintptr_t)enter_calloc;
    attachment.direct_entries[DIRECT_REALLOC] = (uintptr_t)enter_realloc;
    attachment.direct_entries[DIRECT_FREE] = (uintptr_t)enter_free;
    attachment.header = (uintptr_t)&process->ring.header;
    attachment.threads_prepared = (uintptr_t)&process->threads_prepared;
    attachment.closing[0] = STORE(state, PROCESS_UNTRACED);
    attachment.closing[1] = STORE(token, 0);
    attachment.closing[2] = STORE(fast_path_mode_word, 0);
    attachment.redirections = (uintptr_t)redirections;
    attachment.thread_storage = from_thread_pointer(&in_patched_function - guard_offset_in_block);
    attachment.busy_flags[0] = from_thread_pointer(&in_patched_function);
    attachment.busy_flags[1] = from_thread_pointer(&this_thread.lanes_entered);
    attachment.busy_flags[2] = from_thread_pointer(&this_thread.allocator_depth);
    attachment.release = (uintptr_t)release;
    attachment.start = (uintptr_t)start;
}
