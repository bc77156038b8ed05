#include "reader/scan/threads.h"

#include "reader/scan/loaded_modules.h"

enum {
    WORD = sizeof(uint64_t),
    /* More than glibc's descriptor of a thread. It lies above the thread pointer on x86-64, and
     * below it on aarch64. */
    DESCRIPTOR_SIZE = 2560,
    /* What glibc adds to the static TLS, for libraries that come later. */
    SPARE_TLS_SIZE = 2048,
};

_Static_assert((int)DWARF_REGISTER_COUNT == (int)GUIDE_REGISTERS, "the two are copied whole");

static struct scanned_thread describe_thread(const struct subject *subject,
                                             const struct stopped_thread *stopped)
{
    const struct registers *registers = &stopped->registers;
    struct scanned_thread thread = {
        .tid = stopped->tid,
        .thread_pointer = registers->thread_pointer,
        .instruction_pointer = registers->instruction_pointer,
        .stack_pointer = registers->stack_pointer,
    };
    thread.live_registers = registers_by_dwarf_number(registers, thread.registers);

    const struct guide_exit *exit = &subject->guide.exit;
    const struct loaded_module *code =
        loaded_module_at(subject->modules, thread.instruction_pointer);
    if (subject->reader->file->view.header->exit_wait == RING_EXIT_WAITING &&
        exit->thread_pointer == thread.thread_pointer && exit->stack_pointer) {
        /* A call may be its function's last instruction. */
        thread.instruction_pointer = exit->return_address - 1;
        thread.stack_pointer = exit->stack_pointer;
        memcpy(thread.registers, exit->registers, sizeof thread.registers);
        thread.live_registers = (uint32_t)exit->known_registers;
        thread.is_between_calls = true;
    } else if (registers_show_a_wait(registers) && code &&
               code == loaded_module_at(subject->modules, subject->guide.c_library)) {
        /* What a caller needs after a wait, it has kept itself. */
        thread.live_registers &= REGISTERS_KEPT_BY_CALLS;
        thread.is_between_calls = true;
    }
    return thread;
}

GArray *scanned_threads_new(const struct subject *subject, const struct stopped_process *process)
{
    GArray *threads = g_array_new(false, false, sizeof(struct scanned_thread));
    for (size_t i = 0; i < process->thread_count; i++) {
        struct scanned_thread thread = describe_thread(subject, &process->threads[i]);
        g_array_append_val(threads, thread);
    }
    return threads;
}

/* For each of the subject's created threads, whether one runs under its handle. */
static bool *find_running(const struct subject *subject, const GArray *threads)
{
    const GArray *created = subject->created_threads;
    bool *is_running = g_new0(bool, created->len + 1);
    for (guint i = 0; i < threads->len; i++) {
        uint64_t pointer = g_array_index(threads, struct scanned_thread, i).thread_pointer;
        guint after = 0;
        for (guint step = 1U << g_bit_storage(created->len); step; step /= 2)
            if (after + step <= created->len &&
                g_array_index(created, struct guide_thread, after + step - 1).handle <= pointer)
                after += step;
        if (after && pointer - g_array_index(created, struct guide_thread, after - 1).handle <
                         DESCRIPTOR_SIZE)
            is_running[after - 1] = true;
    }
    return is_running;
}

GArray *unjoined_threads_new(const struct subject *subject, const GArray *threads)
{
    GArray *unjoined = g_array_new(false, false, sizeof(struct guide_thread));
    g_autofree bool *is_running = find_running(subject, threads);
    for (guint i = 0; i < subject->created_threads->len; i++) {
        const struct guide_thread *thread =
            &g_array_index(subject->created_threads, struct guide_thread, i);
        if (thread->unjoined > 0 && !is_running[i])
            g_array_append_vals(unjoined, thread, 1);
    }
    return unjoined;
}

/* glibc keeps such stacks for later threads. Of a collected thread it still needs only the
 * descriptor's second word, which leads to its blocks of TLS. */
static void claim_ended_stacks(GArray *claims, const struct subject *subject, const GArray *threads)
{
    g_autofree bool *is_running = find_running(subject, threads);
    for (guint i = 0; i < subject->created_threads->len; i++) {
        const struct guide_thread *thread =
            &g_array_index(subject->created_threads, struct guide_thread, i);
        uint64_t start, end;
        if (is_running[i] || !find_thread_stack(subject, thread, &start, &end))
            continue;
        claim(claims, start, thread->handle, REGION_DEAD_STACK, 0);
        if (thread->unjoined <= 0)
            claim(claims, thread->handle + 2 * WORD, end, REGION_DEAD_STACK, 0);
    }
}

/* The stack of a thread that the shim did not see created is known by its guard page. */
static bool is_own_stack(const struct subject *subject, const struct region *region,
                         const struct scanned_thread *thread)
{
    if (region->role != REGION_PROGRAM)
        return region->role == REGION_STACK;
    const struct map_entry *below = memory_map_find(subject->map, region->start - 1);
    return below && !below->is_readable && thread->stack_pointer < thread->thread_pointer &&
           thread->thread_pointer < region->end;
}

static void claim_running_stack(GArray *claims, const struct subject *subject,
                                const GArray *regions, struct scanned_thread *thread,
                                uint32_t index)
{
    const struct region *stack = regions_find(regions, thread->stack_pointer);
    if (!stack || !is_own_stack(subject, stack, thread))
        return;
    uint64_t in_use = thread->stack_pointer - (thread->is_between_calls ? 0 : RED_ZONE_SIZE);
    thread->frames_end = stack->end;
    claim(claims, stack->start, in_use, REGION_DEAD_STACK, index);
    claim(claims, MAX(in_use, stack->start), stack->end, REGION_FRAMES, index);
}

/* Only the main thread's lies apart from its stack. Its bounds only serve to name it. */
static void claim_thread_locals(GArray *claims, const struct subject *subject,
                                const GArray *regions, uint64_t pointer, uint32_t index)
{
    const struct region *region = regions_find(regions, pointer);
    if (!region || region->role != REGION_PROGRAM)
        return;
    uint64_t size = SPARE_TLS_SIZE;
    for (guint i = 0; i < subject->modules->len; i++)
        size += g_array_index(subject->modules, struct loaded_module, i).thread_local_size;
    claim(claims, pointer - MIN(size, pointer - region->start),
          MIN(pointer + DESCRIPTOR_SIZE, region->end), REGION_THREAD_LOCAL, index);
}

static void claim_allocators_thread_locals(GArray *claims, const struct subject *subject,
                                           uint64_t pointer, uint32_t index)
{
    const struct loaded_module *allocator =
        loaded_module_at(subject->modules, subject->guide.allocator_modules[0]);
    uint64_t start = pointer + (uint64_t)subject->guide.allocators_thread_locals;
    if (allocator && start != pointer)
        claim(claims, start, start + allocator->thread_local_used, REGION_TRACER, index);
}

void mark_thread_regions(const struct subject *subject, GArray *threads, GArray *regions)
{
    struct scanned_thread *all = (void *)threads->data;
    g_autoptr(GArray) claims = claims_new();
    claim_ended_stacks(claims, subject, threads);
    regions_grant(regions, claims);
    for (uint32_t i = 0; i < threads->len; i++)
        claim_running_stack(claims, subject, regions, &all[i], i);
    regions_grant(regions, claims);
    const struct guide_range *unused = &subject->guide.exit.callers_of_main;
    claim(claims, unused->start, unused->end, REGION_DEAD_STACK, 0);
    regions_grant(regions, claims);
    for (uint32_t i = 0; i < threads->len; i++)
        claim_thread_locals(claims, subject, regions, all[i].thread_pointer, i);
    regions_grant(regions, claims);
    for (uint32_t i = 0; i < threads->len; i++) {
        uint64_t state = all[i].thread_pointer + (uint64_t)subject->guide.thread_state;
        claim(claims, state, state + (uint64_t)subject->guide.thread_state_size, REGION_TRACER, i);
        claim_allocators_thread_locals(claims, subject, all[i].thread_pointer, i);
    }
    regions_grant(regions, claims);
}

bool any_thread_is_resizing(const struct subject *subject, const GArray *threads)
{
    for (guint i = 0; i < threads->len; i++) {
        uint64_t pointer = g_array_index(threads, struct scanned_thread, i).thread_pointer;
        uint8_t is_resizing = 0;
        subject_read(subject, pointer + (uint64_t)subject->guide.is_resizing, &is_resizing, 1);
        if (is_resizing)
            return true;
    }
    return false;
}
