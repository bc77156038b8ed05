#include "reader/scan/frames.h"

#include <elfutils/libdwfl.h>
#include <elfutils/version.h>

#include "reader/base/containers.h"

enum { MOST_FRAMES = 1 << 16 };

struct frame_finder {
    const struct snapshot *snapshot;
    struct module_names *names;
    Dwfl *session;
    uint32_t thread;
    GArray *frames;
};

struct frame_finder *frame_finder_new(const struct snapshot *snapshot, struct module_names *names)
{
    struct frame_finder *finder = owned_new(snapshot->owner, struct frame_finder);
    *finder = (struct frame_finder){.snapshot = snapshot, .names = names};
    return finder;
}

static const struct scanned_thread *current_thread(const struct frame_finder *finder)
{
    return &g_array_index(finder->snapshot->threads, struct scanned_thread, finder->thread);
}

static int open_module(G_GNUC_UNUSED Dwfl_Module *handle, void **data,
                       G_GNUC_UNUSED const char *name, Dwarf_Addr start, G_GNUC_UNUSED char **path,
                       G_GNUC_UNUSED Elf **elf)
{
    const struct frame_finder *finder = *data;
    return module_names_open(finder->names,
                             loaded_module_at(finder->snapshot->subject.modules, start));
}

static int find_no_debug_file(G_GNUC_UNUSED Dwfl_Module *handle, G_GNUC_UNUSED void **data,
                              G_GNUC_UNUSED const char *name, G_GNUC_UNUSED Dwarf_Addr start,
                              G_GNUC_UNUSED const char *path, G_GNUC_UNUSED const char *link,
                              G_GNUC_UNUSED GElf_Word checksum, G_GNUC_UNUSED char **debug_path)
{
    return -1;
}

/* Every thread is presented as the only one, in its turn. */
static pid_t next_thread(G_GNUC_UNUSED Dwfl *session, void *finder, void **thread)
{
    pid_t id = *thread ? 0 : 1;
    *thread = finder;
    return id;
}

static bool read_stack(G_GNUC_UNUSED Dwfl *session, Dwarf_Addr address, Dwarf_Word *word,
                       void *data)
{
    const struct frame_finder *finder = data;
    size_t size;
    const char *copy =
        g_bytes_get_data(g_ptr_array_index(finder->snapshot->stacks, finder->thread), &size);
    uint64_t offset = address - current_thread(finder)->stack_pointer;
    if (offset > size || size - offset < sizeof *word)
        return false;
    memcpy(word, copy + offset, sizeof *word);
    return true;
}

static bool set_registers(Dwfl_Thread *handle, void *finder)
{
    const struct scanned_thread *thread = current_thread(finder);
    dwfl_thread_state_register_pc(handle, thread->instruction_pointer);
    return dwfl_thread_state_registers(handle, 0, DWARF_GENERAL_REGISTERS, thread->registers);
}

static void start_session(struct frame_finder *finder)
{
    static const Dwfl_Callbacks files = {.find_elf = open_module,
                                         .find_debuginfo = find_no_debug_file};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = next_thread,
                                                  .memory_read = read_stack,
                                                  .set_initial_registers = set_registers};
    const GArray *modules = finder->snapshot->subject.modules;
    finder->session = own(finder->snapshot->owner, dwfl_begin(&files), (GDestroyNotify)dwfl_end);
    FOR_EACH (const struct loaded_module, module, modules) {
        void **data = NULL;
        dwfl_module_info(
            dwfl_report_module(finder->session, module->path, module->start, module->end), &data,
            NULL, NULL, NULL, NULL, NULL, NULL);
        if (data)
            *data = finder;
    }
    dwfl_report_end(finder->session, NULL, NULL);
    dwfl_attach_state(finder->session, NULL, 1, &threads, finder);
}

/* Leaves `*value` alone if the unwind data does not say. */
static bool get_register(G_GNUC_UNUSED Dwfl_Frame *state, G_GNUC_UNUSED unsigned number,
                         G_GNUC_UNUSED uint64_t *value)
{
#if _ELFUTILS_PREREQ(0, 188)
    return dwfl_frame_reg(state, number, value) == 0;
#else
    return false;
#endif
}

static int take_frame(Dwfl_Frame *state, void *data)
{
    GArray *frames = ((struct frame_finder *)data)->frames;
    /* A function that does not mention a register has left it as it was. */
    struct stack_frame frame = {0};
    if (frames->len)
        frame = g_array_index(frames, struct stack_frame, frames->len - 1);
    uint64_t below = frame.stack_pointer;
    bool is_exact;
    if (!dwfl_frame_pc(state, &frame.address, &is_exact) ||
        !get_register(state, DWARF_STACK_POINTER, &frame.stack_pointer) ||
        frame.stack_pointer < below || frames->len == MOST_FRAMES)
        return DWARF_CB_ABORT;
    frame.address -= !is_exact;
    for (unsigned i = 0; i < DWARF_REGISTER_COUNT; i++)
        if (REGISTERS_KEPT_BY_CALLS >> i & 1)
            get_register(state, i, &frame.registers[i]);
    g_array_append_val(frames, frame);
    return DWARF_CB_OK;
}

GArray *frames_of_thread(struct frame_finder *finder, uint32_t thread, bool *is_whole)
{
    if (!finder->session)
        start_session(finder);
    finder->thread = thread;
    finder->frames = g_array_new(false, false, sizeof(struct stack_frame));
    *is_whole = dwfl_getthread_frames(finder->session, 1, take_frame, finder) == 0;
    return finder->frames;
}
