#include "reader/scan/holders.h"

#include <inttypes.h>

#include "reader/base/text.h"
#include "reader/scan/frames.h"
#include "reader/scan/graph/large_array.h"

/* Without symbols, words so close that point to blocks of one stack are taken for one variable. */
enum { WIDEST_GAP_IN_VARIABLE = 4096 };

struct sorter {
    struct holders *holders;
    const struct snapshot *snapshot;
    struct module_names *names;
    struct frame_finder *finder;
    uint32_t executable; /* a loaded module's index, or NO_ID */

    /* The blocks that holders lead to, as far as their first `followed` targets go. */
    uint8_t *is_held;
    uint32_t *pending;
    size_t followed;
};

/* Roots that lie next to each other in the snapshot. */
struct root_run {
    const struct root *first, *end;
};

static const struct region *region_of(const struct sorter *sorter, const struct root *root)
{
    return &g_array_index(sorter->snapshot->regions, struct region, root->region);
}

static const struct loaded_module *module_at(const struct sorter *sorter, uint32_t index)
{
    return &g_array_index(sorter->snapshot->subject.modules, struct loaded_module, index);
}

static struct holder *add_holder(struct sorter *sorter, enum holder_kind kind, char *description)
{
    struct holders *holders = sorter->holders;
    struct holder holder = {.kind = kind,
                            .description = description,
                            .frame_module = NO_ID,
                            .first_target = holders->targets->len};
    g_array_append_val(holders->all, holder);
    return &g_array_index(holders->all, struct holder, holders->all->len - 1);
}

static void add_target(struct sorter *sorter, uint32_t block)
{
    if (block != NO_BLOCK)
        g_array_append_val(sorter->holders->targets, block);
}

static void add_run(struct sorter *sorter, struct root_run run)
{
    for (const struct root *root = run.first; root < run.end; root++)
        add_target(sorter, root->block);
}

static bool continues_variable(const struct sorter *sorter, const struct root *root,
                               struct variable variable, struct variable before)
{
    if (variable.symbol || before.symbol)
        return variable.symbol == before.symbol && variable.start == before.start;
    const struct block_list *blocks = &sorter->snapshot->blocks;
    return root->address - root[-1].address <= WIDEST_GAP_IN_VARIABLE &&
           block_kind_of(blocks, root->block)->stack ==
               block_kind_of(blocks, root[-1].block)->stack;
}

static void add_globals(struct sorter *sorter, struct root_run run, uint32_t index)
{
    const struct loaded_module *module = module_at(sorter, index);
    uint32_t id = module_names_id(sorter->names, module);
    struct variable before = {0};
    for (const struct root *root = run.first; root < run.end; root++) {
        struct variable variable =
            module_names_variable(sorter->names, id, root->address - module->bias, false);
        if (root == run.first || !continues_variable(sorter, root, variable, before)) {
            char *place = variable.symbol
                              ? NULL
                              : g_strdup_printf("%s+0x%" PRIx64, path_last_component(module->path),
                                                variable.start);
            add_holder(sorter, HOLDER_GLOBAL, place)->variable = variable;
        }
        before = variable;
        add_target(sorter, root->block);
    }
}

static void add_region(struct sorter *sorter, struct root_run run, const struct region *region)
{
    const struct map_entry *mapping = region->mapping;
    if (region->role == REGION_ALLOCATOR)
        add_holder(sorter, HOLDER_OLDER_HEAP, g_strdup("blocks from before a fork or tracing"));
    else if (region->role == REGION_STACK)
        add_holder(sorter, HOLDER_MAPPING, g_strdup("stacks that no thread runs on"));
    else if (*mapping->name)
        add_holder(sorter, HOLDER_MAPPING, g_strdup(mapping->name));
    else
        add_holder(sorter, HOLDER_MAPPING,
                   g_strdup_printf("anonymous mapping at 0x%" PRIx64, region->start));
    add_run(sorter, run);
}

/* Only the executable's TLS has a place that is known from outside: on x86-64, it ends at the
 * thread pointer. */
static struct variable thread_local_at(const struct sorter *sorter,
                                       const struct scanned_thread *thread, uint64_t address)
{
    const struct loaded_module *module =
        sorter->executable == NO_ID ? NULL : module_at(sorter, sorter->executable);
    uint64_t size = module ? module->thread_local_size : 0;
    uint64_t offset = address - (thread->thread_pointer - size);
    if (offset >= size || !TLS_ENDS_AT_THREAD_POINTER)
        return (struct variable){0};
    return module_names_variable(sorter->names, module_names_id(sorter->names, module), offset,
                                 true);
}

static void add_thread_locals(struct sorter *sorter, struct root_run run,
                              const struct scanned_thread *thread)
{
    const char *before = NULL;
    for (const struct root *root = run.first; root < run.end; root++) {
        struct variable variable = thread_local_at(sorter, thread, root->address);
        if (root == run.first || variable.symbol != before)
            add_holder(sorter, HOLDER_THREAD_LOCAL, g_strdup("thread-local storage"))->variable =
                variable;
        before = variable.symbol;
        add_target(sorter, root->block);
    }
}

static inline bool hold(void *is_held, uint32_t block)
{
    bool is_new = !((uint8_t *)is_held)[block];
    ((uint8_t *)is_held)[block] = true;
    return is_new;
}

static bool is_held(struct sorter *sorter, uint32_t block)
{
    const GArray *targets = sorter->holders->targets;
    if (sorter->followed < targets->len) {
        struct targets fresh = {&g_array_index(targets, uint32_t, sorter->followed),
                                targets->len - sorter->followed};
        heap_graph_flood(&sorter->snapshot->graph, fresh, sorter->pending, hold, sorter->is_held);
        sorter->followed = targets->len;
    }
    return sorter->is_held[block];
}

/* Takes the roots at or above `address` off the end of `run`. */
static struct root_run split_run(struct root_run *run, uint64_t address)
{
    struct root_run upper = {run->end, run->end};
    while (upper.first > run->first && upper.first[-1].address >= address)
        upper.first--;
    run->end = upper.first;
    return upper;
}

static void add_frame(struct sorter *sorter, struct root_run run, const struct stack_frame *frame)
{
    const GArray *modules = sorter->snapshot->subject.modules;
    const struct loaded_module *module = loaded_module_at(modules, frame->address);
    struct holder *holder =
        add_holder(sorter, HOLDER_FRAME, module ? NULL : g_strdup("frames of generated code"));
    if (module) {
        holder->frame_module = (uint32_t)(module - module_at(sorter, 0));
        holder->frame_offset = frame->address - module->bias;
    }
    add_run(sorter, run);
    for (unsigned i = 0; i < DWARF_REGISTER_COUNT; i++)
        if (REGISTERS_KEPT_BY_CALLS >> i & 1)
            add_target(sorter, block_index_find(&sorter->snapshot->index, frame->registers[i]));
}

/* Leaves as the last holder the one that has the thread's registers. */
static void add_frames(struct sorter *sorter, struct root_run run, uint32_t index)
{
    const struct scanned_thread *thread =
        &g_array_index(sorter->snapshot->threads, struct scanned_thread, index);
    bool is_whole;
    g_autoptr(GArray) frames = frames_of_thread(sorter->finder, index, &is_whole);
    const struct stack_frame *all = (const void *)frames->data;
    struct root_run above = split_run(&run, frames->len ? all[frames->len - 1].stack_pointer : 0);
    bool ends_in_tls =
        thread->thread_pointer - thread->stack_pointer < thread->frames_end - thread->stack_pointer;
    if (is_whole && ends_in_tls) {
        add_thread_locals(sorter, above, thread);
    } else {
        add_holder(sorter, HOLDER_FRAME,
                   is_whole ? g_strdup("the environment")
                            : g_strdup_printf("the stack of thread %d", thread->tid));
        add_run(sorter, above);
    }
    for (guint i = frames->len - 1; frames->len && i-- > 0;)
        add_frame(sorter, split_run(&run, i ? all[i].stack_pointer : 0), &all[i]);
    add_run(sorter, run);
}

/* Unwinding reads files, so it is only for a thread that holds what nothing else does. */
static void add_thread(struct sorter *sorter, uint32_t index, struct root_run run,
                       guint *next_loose)
{
    const GArray *loose = sorter->snapshot->loose_roots;
    const struct loose_root *registers = (const void *)loose->data;
    guint first = *next_loose;
    bool holds_more = false;
    for (; *next_loose < loose->len && registers[*next_loose].thread == index; ++*next_loose)
        holds_more = holds_more || !is_held(sorter, registers[*next_loose].block);
    for (const struct root *root = run.first; root < run.end; root++)
        holds_more = holds_more || !is_held(sorter, root->block);
    if (!holds_more)
        return;
    add_frames(sorter, run, index);
    for (guint i = first; i < *next_loose; i++)
        add_target(sorter, registers[i].block);
}

/* The roots from `first` on that are of one owner's regions in one role. */
static struct root_run next_run(const struct sorter *sorter, const struct root *first)
{
    const GArray *roots = sorter->snapshot->roots;
    const struct root *end = first, *limit = (const struct root *)roots->data + roots->len;
    for (; end < limit; end++) {
        const struct region *a = region_of(sorter, first), *b = region_of(sorter, end);
        bool has_owner = a->role == REGION_GLOBALS || a->role >= REGION_FRAMES;
        if (a != b && !(has_owner && a->role == b->role && a->owner == b->owner))
            break;
    }
    return (struct root_run){first, end};
}

static void add_all(struct sorter *sorter)
{
    const struct snapshot *snapshot = sorter->snapshot;
    const struct scanned_thread *threads = (const void *)snapshot->threads->data;
    g_autofree struct root_run *frames = g_new0(struct root_run, snapshot->threads->len);
    struct root_run first = next_run(sorter, (const struct root *)snapshot->roots->data), run;
    for (run = first; run.first < run.end; run = next_run(sorter, run.end))
        if (region_of(sorter, run.first)->role == REGION_GLOBALS)
            add_globals(sorter, run, region_of(sorter, run.first)->owner);
    sorter->holders->roots.peer_count = sorter->holders->all->len;

    for (run = first; run.first < run.end; run = next_run(sorter, run.end)) {
        const struct region *region = region_of(sorter, run.first);
        if (region->role == REGION_FRAMES)
            frames[region->owner] = run;
        else if (region->role == REGION_THREAD_LOCAL)
            add_thread_locals(sorter, run, &threads[region->owner]);
        else if (region->role != REGION_GLOBALS)
            add_region(sorter, run, region);
    }
    guint loose = 0;
    for (uint32_t i = 0; i < snapshot->threads->len; i++)
        add_thread(sorter, i, frames[i], &loose);
    const struct loose_root *rest = (const void *)snapshot->loose_roots->data;
    add_holder(sorter, HOLDER_THREAD_LOCAL, g_strdup("the arguments of threads"));
    for (; loose < snapshot->loose_roots->len && rest[loose].thread == THREADS_ARGUMENT; loose++)
        add_target(sorter, rest[loose].block);
    add_holder(sorter, HOLDER_GLOBAL, g_strdup("the allocator"));
    for (; loose < snapshot->loose_roots->len; loose++)
        add_target(sorter, rest[loose].block);
}

static void list_targets(struct holders *holders)
{
    const struct holder *all = (const void *)holders->all->data;
    for (guint i = 0; i < holders->all->len; i++) {
        size_t end = i + 1 < holders->all->len ? all[i + 1].first_target : holders->targets->len;
        struct targets list = {(const uint32_t *)holders->targets->data + all[i].first_target,
                               end - all[i].first_target};
        g_array_append_val(holders->target_lists, list);
    }
    holders->roots.holders = (const void *)holders->target_lists->data;
    holders->roots.count = holders->target_lists->len;
}

static void clear_holder(void *holder)
{
    g_free(((struct holder *)holder)->description);
}

void holders_init(struct holders *holders, const struct snapshot *snapshot,
                  struct module_names *names)
{
    *holders = (struct holders){
        .all = owned_array(snapshot->owner, sizeof(struct holder)),
        .targets = own(snapshot->owner, g_array_sized_new(false, false, sizeof(uint32_t), 1),
                       (GDestroyNotify)g_array_unref),
        .target_lists = owned_array(snapshot->owner, sizeof(struct targets)),
    };
    g_array_set_clear_func(holders->all, clear_holder);
    g_autofree uint8_t *held = LARGE_ARRAY(uint8_t, snapshot->blocks.count);
    g_autofree uint32_t *pending = LARGE_ARRAY(uint32_t, snapshot->blocks.count);
    struct sorter sorter = {holders, snapshot, names,   frame_finder_new(snapshot, names),
                            NO_ID,   held,     pending, 0};
    for (uint32_t i = 0; i < snapshot->subject.modules->len; i++)
        if (is_executable_module(&snapshot->subject, i))
            sorter.executable = i;
    add_all(&sorter);
    list_targets(holders);
}

char *holder_name(const struct holder *holder)
{
    if (holder->variable.symbol)
        return variable_name(holder->variable);
    return g_strdup(holder->description ? holder->description : "");
}
