#include "preload/stacks/modules.h"

#include <limits.h>

#include "preload/loader/find_object.h"
#include "preload/loader/image.h"
#include "preload/loader/lookup.h"
#include "preload/loader/plugins.h"
#include "preload/sampling/samples.h"
#include "preload/state/patching.h"
#include "preload/state/program.h"
#include "preload/state/thread.h"
#include "preload/system/files.h"
#include "preload/system/memory.h"
#include "ringbuf/format/checksum.h"
#include "ringbuf/write/tables.h"

enum {
    MAX_MODULES = 8192,
    MAX_CANDIDATES = 256,
    /* The loader's link_map is much larger than its public part. */
    SMALLEST_LINK_MAP = 1024,
    NS_PER_SECOND = 1000000000,
};

/* Threads that meet a module at the same time may each add it. */
struct known_module {
    _Atomic(const struct link_map *) map; /* NULL in a free slot */
    ring_ref entry;
};

static struct known_module known[MAX_MODULES];
static _Atomic uint32_t known_count;
#define BEING_FILLED ((const struct link_map *)known)

/* Blocks of the loader's that may turn out to be modules, once it has finished with them. */
static _Atomic(const struct link_map *) candidates[MAX_CANDIDATES];
static _Atomic uint32_t candidates_added;

void modules_start_process(void)
{
    for (uint32_t i = 0; i < known_count && i < MAX_MODULES; i++)
        known[i].map = NULL;
    known_count = 0;
    /* A forked child must learn if its parent's are freed. */
    for (uint32_t i = 0; i < candidates_added && i < MAX_CANDIDATES; i++)
        if (candidates[i])
            watch_block(candidates[i]);
}

void modules_forget_loads(void)
{
    candidates_added = 0;
}

static uint32_t slots_in_use(void)
{
    uint32_t count = known_count;
    return count < MAX_MODULES ? count : MAX_MODULES;
}

static ring_ref find_known(const struct link_map *map)
{
    for (uint32_t i = 0, count = slots_in_use(); i < count; i++)
        if (atomic_load_explicit(&known[i].map, memory_order_acquire) == map)
            return known[i].entry;
    return 0;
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

static const char *path_of(const struct link_map *map)
{
    return map->l_name[0] ? map->l_name : program_executable();
}

/* The loader keeps a path as it was given, but the reader runs in another directory. */
static ring_ref add_path(const char *path)
{
    if (path[0] == '/' || !strchr(path, '/'))
        return ring_table_add_text(&process->ring, path, strlen(path));

    ring_ref entry =
        ring_table_add(&process->ring, sizeof(struct ring_text) + PATH_MAX, RING_TABLE_UNIT);
    if (entry) {
        struct ring_text *stored = ring_table_at(&process->ring, entry);
        struct text text = text_in(stored->bytes, PATH_MAX);
        text_set_absolute_path(&text, path);
        stored->length = (uint16_t)text.length;
        stored->checksum = ring_entry_checksum(stored, sizeof *stored + text.length);
    }
    return entry;
}

static void describe_file(struct ring_module *module, const struct module_image *image,
                          const char *path)
{
    struct stat status;
    if (image->build_id_length && image->build_id_length <= RING_MAX_BUILD_ID) {
        module->build_id_length = (uint16_t)image->build_id_length;
        memcpy(module->build_id, image->build_id, image->build_id_length);
    } else if (file_status(path, &status, 0) == 0) {
        module->file_size = (uint64_t)status.st_size;
        module->file_mtime_ns =
            (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec;
    }
}

static ring_ref add_entry(const struct link_map *map)
{
    struct module_image image = module_image_of(map);
    ring_ref entry = image.range.size ? ring_table_add(&process->ring, sizeof(struct ring_module),
                                                       RING_TABLE_UNIT)
                                      : 0;
    if (!entry)
        return 0;
    struct ring_module *module = ring_table_at(&process->ring, entry);
    module->bias = map->l_addr;
    module->start = image.range.start;
    module->end = image.range.start + image.range.size;
    module->path = add_path(path_of(map));
    module->flags = map == own_module() ? RING_MODULE_IS_TRACER : 0;
    describe_file(module, &image, path_of(map));
    module->checksum = ring_entry_checksum(module, sizeof *module);
    return entry;
}

static void announce(enum ring_record_kind kind, ring_ref entry)
{
    ring_lane_write(&lane_in_use()->writer,
                    &(struct ring_general_record){.kind = kind, .words = {entry}});
}

/* The module's entry in the ring, which is added and announced if it is new; or 0. */
static ring_ref know(const struct link_map *map)
{
    ring_ref entry = find_known(map);
    if (entry)
        return entry;
    entry = add_entry(map);
    struct known_module *slot = entry ? take_slot() : NULL;
    if (!slot)
        return 0;
    slot->entry = entry;
    watch_block(map);
    atomic_store_explicit(&slot->map, map, memory_order_release);
    announce(RING_MODULE_LOAD, entry);
    return entry;
}

void modules_announce_initial(void)
{
    for (const struct link_map *map = first_module(); map; map = map->l_next)
        know(map);
}

static uint32_t candidate_slots_in_use(void)
{
    uint32_t count = candidates_added;
    return count < MAX_CANDIDATES ? count : MAX_CANDIDATES;
}

void modules_notice_loaded(void)
{
    for (uint32_t i = 0, count = candidate_slots_in_use(); i < count; i++) {
        const struct link_map *map = candidates[i];
        if (map && module_at(map->l_ld) == map &&
            atomic_compare_exchange_strong(&candidates[i], &map, NULL))
            know(map);
    }
}

void modules_loader_allocated(void *block, size_t size)
{
    plugins_loader_allocated(attachment.is_injected);
    if (size >= SMALLEST_LINK_MAP && size <= SMALLEST_LINK_MAP + 2 * PATH_MAX) {
        watch_block(block);
        candidates[candidates_added++ % MAX_CANDIDATES] = block;
    }
}

void modules_loader_frees(void *block)
{
    find_object_loader_frees();
    plugins_loader_frees(block);
    for (uint32_t i = 0, count = candidate_slots_in_use(); i < count; i++)
        if (candidates[i] == block)
            candidates[i] = NULL;
}

ring_ref modules_forget(const void *block)
{
    for (uint32_t i = 0, count = slots_in_use(); i < count; i++) {
        if (known[i].map == block) {
            ring_ref entry = known[i].entry;
            const struct ring_module *module = ring_table_at(&process->ring, entry);
            walker_forget_code(module->start, module->end);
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

uint32_t walker_host_frame_id(uintptr_t address, enum frame_kind kind)
{
    /* A call can be the last instruction of its module. */
    const struct link_map *map = module_at((const char *)address - (kind == FRAME_RETURN));
    ring_ref module = map ? know(map) : 0;
    ring_ref id = ring_table_add(&process->ring, sizeof(struct ring_frame), RING_TABLE_UNIT);
    if (!id)
        return FRAME_UNKNOWN;
    struct ring_frame *frame = ring_table_at(&process->ring, id);
    *frame = (struct ring_frame){.address = address, .module = module, .kind = kind};
    frame->checksum = ring_entry_checksum(frame, sizeof *frame);
    return id;
}

void *walker_host_memory(size_t size)
{
    return private_memory(size);
}
