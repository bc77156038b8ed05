#include "preload/stacks/modules.h"

#include <limits.h>

#include "preload/loader/find_object.h"
#include "preload/loader/image.h"
#include "preload/loader/lookup.h"
#include "preload/loader/plugins.h"
#include "preload/sampling/samples.h"
#include "preload/stacks/generated_code.h"
#include "preload/stacks/mixed_stacks.h"
#include "preload/stacks/module_entries.h"
#include "preload/stacks/python/frames.h"
#include "preload/stacks/shared_entries.h"
#include "preload/state/inheritance.h"
#include "preload/state/patching.h"
#include "preload/state/settings.h"
#include "preload/state/thread.h"
#include "preload/system/memory.h"
#include "ringbuf/format/checksum.h"
#include "ringbuf/system/clock.h"
#include "ringbuf/write/tables.h"

enum {
    MAX_MODULES = 8192,
    /* The loader's link_map is much larger than its public part. */
    SMALLEST_LINK_MAP = 1024,
    NS_PER_SECOND = 1000000000,
};

/* Threads that meet a module at the same time may each add it. */
struct known_module {
    _Atomic(const struct link_map *) map; /* NULL in a free slot */
    ring_ref entry;
    struct mapped_file file;
    bool was_loaded_before;
    atomic_bool has_frames, has_vanished, was_closed;
    struct saving_in_steps saving;
    struct runtime_data runtime; /* once it has frames */
};

static struct known_module known[MAX_MODULES];
static _Atomic uint32_t known_count;
#define BEING_FILLED ((const struct link_map *)known)

static _Atomic uint64_t next_look_ns; /* for vanished files */
static bool saves_in_steps;

void modules_start_process(void)
{
    next_look_ns = process->ring.header->identity.start_ns + NS_PER_SECOND;
    for (uint32_t i = 0; i < known_count && i < MAX_MODULES; i++)
        known[i].map = NULL;
    known_count = 0;
    /* A server's workers have the same files, and their parent may be idle or gone. So a few do. */
    uint32_t place =
        process->ring.header->identity.forked_from ? inherited_place_among_children() : 1;
    saves_in_steps = !settings.has_recorder && (place & (place - 1)) == 0;
    file_views_start_process();
    shared_entries_start_process();
    saved_files_start_process();
    generated_code_start_process();
    python_frames_start_process();
}

void modules_forget_loads(void)
{
    if (python)
        python_forget_module(python->module);
}

static uint32_t slots_in_use(void)
{
    uint32_t count = known_count;
    return count < MAX_MODULES ? count : MAX_MODULES;
}

static struct known_module *find_known(const struct link_map *map)
{
    for (uint32_t i = 0, count = slots_in_use(); i < count; i++)
        if (atomic_load_explicit(&known[i].map, memory_order_acquire) == map)
            return &known[i];
    return NULL;
}

static struct known_module *take_slot(void)
{
    for (;;) {
        uint32_t count = slots_in_use();
        for (uint32_t i = 0; i < count; i++) {
            const struct link_map *empty = NULL;
            if (!known[i].map &&
                atomic_compare_exchange_strong(&known[i].map, &empty, BEING_FILLED))
                return &known[i];
        }
        if (count == MAX_MODULES)
            return NULL;
        known_count++;
    }
}

static void announce(enum ring_record_kind kind, ring_ref entry)
{
    ring_lane_write(&lane_in_use()->writer,
                    &(struct ring_general_record){.kind = kind, .words = {entry}});
}

static bool has_run_for_a_second(void)
{
    return ring_clock_ns(CLOCK_MONOTONIC) - process->ring.header->identity.start_ns > NS_PER_SECOND;
}

/* A server's children are many and brief, and their parent has the same modules. */
static bool files_may_have_vanished(void)
{
    return !process->ring.header->identity.forked_from || has_run_for_a_second();
}

static struct address_range range_of(ring_ref entry)
{
    const struct ring_module *module = ring_table_at(&process->ring, entry);
    return (struct address_range){module->start, module->end - module->start};
}

/* A module that is new is added to the ring, and announced. NULL if there is no room. */
static struct known_module *know(const struct link_map *map, bool is_initial)
{
    struct known_module *slot = find_known(map);
    if (slot)
        return slot;
    bool is_new = false;
    ring_ref entry = module_entry(map, !is_initial && files_may_have_vanished(), &is_new);
    slot = entry ? take_slot() : NULL;
    if (!slot)
        return NULL;
    slot->entry = entry;
    slot->was_loaded_before = !is_new;
    slot->file = mapped_file_of(map);
    slot->has_frames = slot->has_vanished = slot->was_closed = false;
    slot->saving = (struct saving_in_steps){0};
    /* A deploy may change a link and kill the process before its next look. */
    if (is_new && !slot->file.is_executable && files_may_have_vanished())
        module_entry_locate(entry, slot->file);
    watch_block(map);
    atomic_store_explicit(&slot->map, map, memory_order_release);
    announce(RING_MODULE_LOAD, entry);
    return slot;
}

/* Only for a module that has been bound. */
static void notice_language(const struct link_map *map, const struct known_module *module)
{
    generated_code_notice_module(map);
    python_notice_module(map, range_of(module->entry));
    if (python)
        stacks_are_mixed = true;
}

/* A recorder reads the files itself, and a parent has saved those that its children share. */
static void save_ahead(const struct known_module *module, bool loader_has_just_closed_it)
{
    if (module && !module->was_loaded_before && !settings.has_recorder &&
        !settings_remove_ring_at_end() && files_may_have_vanished())
        module_entry_save_ahead(module->entry, loader_has_just_closed_it);
}

void modules_announce_initial(void)
{
    for (const struct link_map *map = first_module(); map; map = map->l_next) {
        const struct known_module *module = know(map, true);
        if (module)
            notice_language(map, module);
        save_ahead(module, false);
    }
}

static void announce_new(const struct link_map *map)
{
    /* Each namespace of dlmopen lists the one loader again. */
    const struct link_map *bound = module_at(map->l_ld);
    if ((!bound || bound == map) && !find_known(map))
        save_ahead(know(map, false), !bound);
}

void modules_loader_allocated(void *block, size_t count, size_t unit, bool may_record)
{
    /* A new thread's table of TLS blocks. It alone is made without the loader's lock. */
    if (unit == 2 * sizeof(void *))
        return;
    plugins_loader_allocated(attachment.is_injected, may_record ? announce_new : NULL);
    if (count * unit >= SMALLEST_LINK_MAP && count * unit <= SMALLEST_LINK_MAP + 2 * PATH_MAX)
        watch_block(block);
}

void modules_loader_frees(void *block)
{
    find_object_loader_frees();
    plugins_loader_frees(block);
}

ring_ref modules_forget(const void *block)
{
    for (uint32_t i = 0, count = slots_in_use(); i < count; i++) {
        if (known[i].map == block) {
            ring_ref entry = known[i].entry;
            struct address_range range = range_of(entry);
            walker_forget_code(range.start, range.start + range.size);
            generated_code_forget_module(block);
            python_forget_module(range);
            known[i].map = NULL;
            return entry;
        }
    }
    return 0;
}

bool walker_host_find_object(uintptr_t address, struct dl_find_object *found)
{
    return find_object((const void *)address, found);
}

/* A brief child does not look, and may have frames where its parent has none. */
static bool is_worth_a_look(const struct known_module *module, const struct link_map *map)
{
    return map && map != BEING_FILLED &&
           (module->has_frames || process->ring.header->children_started);
}

static void save_if_vanished(struct known_module *module, bool stays_loaded)
{
    uint64_t closes = file_views_closes();
    const struct link_map *map = module ? module->map : NULL;
    if (is_worth_a_look(module, map) && files_may_have_vanished())
        module_entry_save_if_vanished(module->entry, module->file,
                                      stays_loaded ? map->l_name : NULL, closes);
}

/* The room goes first to those that it has allocated from itself. */
void modules_save_vanished(void)
{
    for (int has_frames = true; has_frames >= false; has_frames--)
        for (uint32_t i = 0, count = slots_in_use(); i < count; i++)
            if (known[i].has_frames == has_frames)
                save_if_vanished(&known[i], !process_has_threads());
}

/* A module without symbol versions makes the loader call no calloc after it is mapped. */
void modules_save_before_close(const void *handle)
{
    const struct link_map *map = handle;
    struct known_module *module = map && module_at(map->l_ld) == map ? know(map, false) : NULL;
    save_if_vanished(module, true);
    /* A new build is often put in place between a plugin's closing and its next opening. */
    if (module && module->has_frames && !module->was_loaded_before && !module->was_closed &&
        !module->file.is_executable && files_may_have_vanished() && !settings_remove_ring_at_end())
        module_entry_save_unless_open(module->entry, module->file);
    if (module)
        module->was_closed = true;
}

/* Another thread may be unloading the module, so nothing of the loader's is read. A look takes one
 * step in saving symbols, and then clears `*may_save_step`. */
static void prepare_for_kill(struct known_module *module, bool *may_save_step)
{
    uint64_t closes = file_views_closes();
    const struct link_map *map = module->map;
    ring_ref entry = module->entry;
    struct mapped_file file = module->file;
    struct saving_in_steps saving = module->saving;
    atomic_thread_fence(memory_order_acquire);
    if (!is_worth_a_look(module, map) || module->map != map || module->has_vanished ||
        settings_remove_ring_at_end() || attachment.is_injected)
        return;
    if (!module->has_frames) {
        module_entry_locate(entry, file);
    } else if (module_entry_save_if_vanished(entry, file, NULL, closes)) {
        if (file_views_saw_no_close(closes) && module->map == map)
            module->has_vanished = true;
    } else if (*may_save_step && !saving.is_over) {
        *may_save_step = !module_entry_save_next_step(entry, file, closes, &saving);
        if (module->map == map && module->entry == entry)
            module->saving = saving;
    }
}

void modules_save_vanished_if_due(void)
{
    uint64_t due = next_look_ns, now = ring_clock_ns(CLOCK_MONOTONIC);
    if (now < due || !atomic_compare_exchange_strong(&next_look_ns, &due, now + NS_PER_SECOND))
        return;
    bool may_save_step = saves_in_steps;
    for (uint32_t i = 0, count = slots_in_use(); i < count; i++)
        prepare_for_kill(&known[i], &may_save_step);
}

void modules_visit_runtimes(void (*visit)(struct runtime_data runtime))
{
    for (uint32_t i = 0, count = slots_in_use(); i < count; i++) {
        const struct link_map *map = known[i].map;
        if (map && map != BEING_FILLED && known[i].has_frames && known[i].runtime.kind)
            visit(known[i].runtime);
    }
}

uint32_t walker_host_frame_id(uintptr_t address, enum frame_kind kind)
{
    /* A call can be the last instruction of its module. */
    const struct link_map *map = module_at((const char *)address - (kind == FRAME_RETURN));
    if (!map && kind == FRAME_RETURN)
        return generated_frame_id(address);
    struct known_module *module = map ? know(map, false) : NULL;
    if (module && !module->has_frames) {
        notice_language(map, module);
        module->runtime = runtime_data_of(map);
        module->has_frames = true;
    }
    struct ring_frame frame = {
        .address = address,
        .module = module ? module->entry : 0,
        .kind = kind,
        .is_openmps_own_call = kind == FRAME_RETURN && is_direct_call_in_openmp(map, address),
    };
    frame.checksum = ring_entry_checksum(&frame, sizeof frame);

    /* With the same ids, a plugin that is loaded again and again adds no frames and no stacks. */
    bool is_shared = module && module->was_loaded_before;
    ring_ref id = is_shared ? shared_entry(&frame, sizeof frame, 0, NULL)
                            : ring_table_add(&process->ring, sizeof frame, RING_TABLE_UNIT);
    if (id && !is_shared)
        *(struct ring_frame *)ring_table_at(&process->ring, id) = frame;
    return id ? id : FRAME_UNKNOWN;
}

void *walker_host_memory(size_t size)
{
    return private_memory(size);
}
