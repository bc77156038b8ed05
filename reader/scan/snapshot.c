#include "reader/scan/snapshot.h"

#include "reader/base/containers.h"
#include "reader/scan/pointers.h"
#include "reader/scan/roots.h"
#include "reader/scan/shadow_reader.h"

enum {
    /* A process is let go so often to come out of realloc, and is then scanned as it is. */
    MOST_STOPS = 20,
    PAUSE_BETWEEN_STOPS_US = 200,
    LARGEST_STACK_COPY = 16 << 20,
};

struct attempt {
    struct snapshot *snapshot;
    struct ring_reader *reader;
    const struct snapshot_options *options;
    bool is_last, came_too_soon;
};

static void copy_stacks(struct snapshot *snapshot)
{
    FOR_EACH (const struct scanned_thread, thread, snapshot->threads) {
        size_t size = thread->frames_end
                          ? MIN(thread->frames_end - thread->stack_pointer, LARGEST_STACK_COPY)
                          : 0;
        void *bytes = g_malloc(size);
        size = process_memory_read(snapshot->subject.memory, thread->stack_pointer, bytes, size);
        g_ptr_array_add(snapshot->stacks, g_bytes_new_take(bytes, size));
    }
}

static bool read_pointers(const struct attempt *attempt, bool is_resizing, GError **error)
{
    struct snapshot *snapshot = attempt->snapshot;
    const struct subject *subject = &snapshot->subject;
    if (!read_heap_graph(subject->memory, &snapshot->index, &snapshot->graph))
        return fail(error, "its blocks hold more than two thousand million pointers");
    if (!snapshot->blocks.count)
        return true;
    snapshot->regions = regions_new(subject);
    mark_thread_regions(subject, snapshot->threads, snapshot->regions);
    find_roots(snapshot, is_resizing || shadow_lacks_blocks(subject));
    if (attempt->options->copies_stacks)
        copy_stacks(snapshot);
    return true;
}

static bool read_stopped(const struct stopped_process *process, void *data, GError **error)
{
    struct attempt *attempt = data;
    struct snapshot *snapshot = attempt->snapshot;
    struct subject *subject = &snapshot->subject;
    if (!subject_open(subject, attempt->reader, error))
        return false;
    snapshot->threads = scanned_threads_new(subject, process);
    bool is_resizing = any_thread_is_resizing(subject, snapshot->threads);
    attempt->came_too_soon = is_resizing && !attempt->is_last;
    if (attempt->came_too_soon || !shadow_read_blocks(subject, &snapshot->blocks, error))
        return false;
    snapshot->unjoined = unjoined_threads_new(subject, snapshot->threads);
    block_index_init(&snapshot->index, &snapshot->blocks);
    /* One that was killed meanwhile has lost all its pointers. */
    if (!read_pointers(attempt, is_resizing, error) || !subject_check_alive(subject, error))
        return false;
    if (attempt->options->before_release)
        attempt->options->before_release(attempt->reader);
    return true;
}

bool snapshot_take(struct snapshot *snapshot, struct ring_reader *reader,
                   const struct snapshot_options *options, GError **error)
{
    struct owner *owner = owner_new();
    *snapshot = (struct snapshot){
        .owner = owner,
        .roots = owned_array(owner, sizeof(struct root)),
        .loose_roots = owned_array(owner, sizeof(struct loose_root)),
        .stacks = owned_pointers(owner, (GDestroyNotify)g_bytes_unref),
    };
    pid_t pid = subject_find_pid(reader, error);
    if (pid < 0 || !shadow_check_usable(reader, error))
        return false;
    for (unsigned stops = 1;; stops++) {
        struct attempt attempt = {snapshot, reader, options, .is_last = stops == MOST_STOPS};
        uint64_t stopped_ns = 0;
        bool is_taken = process_while_stopped(pid, read_stopped, &attempt, &stopped_ns, error);
        snapshot->stopped_ns += stopped_ns;
        if (is_taken && snapshot->regions)
            keep_allocators_own(snapshot);
        if (!attempt.came_too_soon)
            return is_taken;
        subject_close(&snapshot->subject);
        g_clear_pointer(&snapshot->threads, g_array_unref);
        g_usleep(stops * PAUSE_BETWEEN_STOPS_US);
    }
}

void snapshot_clear(struct snapshot *snapshot)
{
    owner_free(snapshot->owner);
    g_clear_pointer(&snapshot->unjoined, g_array_unref);
    g_clear_pointer(&snapshot->threads, g_array_unref);
    g_clear_pointer(&snapshot->regions, g_array_unref);
    heap_graph_clear(&snapshot->graph);
    block_index_clear(&snapshot->index);
    block_list_clear(&snapshot->blocks);
    subject_close(&snapshot->subject);
}
