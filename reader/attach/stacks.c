#include "reader/attach/stacks.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <string.h>
#include <ucontext.h>

enum { MOST_FRAMES = 1024, MOST_STACK_WORDS = 16 << 10, USER_CODE_SEGMENT = 0x33 };

struct stacks {
    const struct target *target;
    Dwfl *dwfl;
};

/* libdw would open the path in this process's root, where another file may have it. */
static int find_elf(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr start,
                    char **file_name, Elf **elf)
{
    const struct target *target = *data;
    if (name[0] != '/')
        return dwfl_linux_proc_find_elf(module, data, name, start, file_name, elf);
    g_autofree char *path = mapped_file_path(target->memory, target->tid, name, start);
    if (path)
        return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    /* Under such a name, it reads the module from the process's memory. */
    return dwfl_linux_proc_find_elf(module, data, "/proc/0 (deleted)", start, file_name, elf);
}

static int find_no_debuginfo(G_GNUC_UNUSED Dwfl_Module *module, G_GNUC_UNUSED void **data,
                             G_GNUC_UNUSED const char *name, G_GNUC_UNUSED Dwarf_Addr start,
                             G_GNUC_UNUSED const char *file, G_GNUC_UNUSED const char *link,
                             G_GNUC_UNUSED GElf_Word checksum, G_GNUC_UNUSED char **found)
{
    return -1;
}

static int give_target(G_GNUC_UNUSED Dwfl_Module *module, void **data,
                       G_GNUC_UNUSED const char *name, G_GNUC_UNUSED Dwarf_Addr start, void *target)
{
    *data = target;
    return DWARF_CB_OK;
}

struct stacks *stacks_new(const struct target *target, GError **error)
{
    static const Dwfl_Callbacks callbacks = {find_elf, find_no_debuginfo, NULL, NULL};
    Dwfl *dwfl = dwfl_begin(&callbacks);
    if (dwfl_linux_proc_report(dwfl, target->tid) != 0 || dwfl_report_end(dwfl, NULL, NULL) != 0 ||
        dwfl_getmodules(dwfl, give_target, (void *)target, 0) != 0 ||
        dwfl_linux_proc_attach(dwfl, target->tid, true) != 0) {
        dwfl_end(dwfl);
        fail(error, "its stacks cannot be read");
        return NULL;
    }
    return g_memdup2(&(struct stacks){target, dwfl}, sizeof(struct stacks));
}

void stacks_free(struct stacks *stacks)
{
    if (stacks)
        dwfl_end(stacks->dwfl);
    g_free(stacks);
}

static int take_frame(Dwfl_Frame *state, void *data)
{
    GArray *frames = data;
    Dwarf_Addr address;
    bool is_exact;
    if (!dwfl_frame_pc(state, &address, &is_exact))
        return DWARF_CB_ABORT;
    g_array_append_vals(frames, &(struct frame){address - !is_exact, is_exact && frames->len}, 1);
    return frames->len < MOST_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

GArray *stacks_walk(struct stacks *stacks, const struct stopped_thread *thread)
{
    GArray *frames = g_array_new(false, false, sizeof(struct frame));
    dwfl_getthread_frames(stacks->dwfl, thread->tid, take_frame, frames);
    return frames;
}

static uint64_t first_word(const struct stopped_thread *thread)
{
    return thread->registers.stack_pointer & -sizeof(uint64_t);
}

GArray *stack_words(const struct target *target, const struct stopped_thread *thread)
{
    /* The C library keeps a thread's descriptor above its stack. */
    size_t size = MIN(MOST_STACK_WORDS * sizeof(uint64_t),
                      thread->registers.thread_pointer - first_word(thread));
    GArray *words = g_array_sized_new(false, false, sizeof(uint64_t), MOST_STACK_WORDS);
    size = process_memory_read(target->memory, first_word(thread), words->data, size);
    return g_array_set_size(words, (guint)(size / sizeof(uint64_t)));
}

/* The kernel's frame for a handler has the registers, and a pointer to the vectors just above. */
bool handler_returns_into(const struct target *target, const struct stopped_thread *thread,
                          const GArray *ranges)
{
    enum { FARTHEST_VECTORS = 1024, CONTEXT_WORDS = sizeof(mcontext_t) / sizeof(uint64_t) };
    g_autoptr(GArray) words = stack_words(target, thread);
    for (guint i = 0; i + CONTEXT_WORDS <= words->len; i++) {
        const mcontext_t *context = (const void *)&g_array_index(words, uint64_t, i);
        uint64_t address = first_word(thread) + i * sizeof(uint64_t);
        if ((uint16_t)context->gregs[REG_CSGSFS] == USER_CODE_SEGMENT &&
            (uintptr_t)context->fpregs - address < FARTHEST_VECTORS &&
            address_ranges_contain(ranges, (uint64_t)context->gregs[REG_RIP]))
            return true;
    }
    return false;
}

bool any_thread_is_in(const struct target *target, const struct stopped_process *process,
                      struct address_range range)
{
    g_autoptr(GArray) ranges = g_array_append_val(address_ranges_new(), range);
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct stopped_thread *thread = &process->threads[i];
        if (address_range_contains(range, thread->registers.instruction_pointer) ||
            handler_returns_into(target, thread, ranges))
            return true;
    }
    return false;
}
