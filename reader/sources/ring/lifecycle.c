/* Turns the records that are not heap calls into events. */
#include "reader/sources/ring/file_mappings.h"
#include "reader/sources/ring/image.h"
#include "ringbuf/format/mode.h"

static uint8_t known_call(uint64_t call)
{
    return call < CALL_COUNT ? (uint8_t)call : CALL_NONE;
}

void image_take_anchor(struct image *image, uint64_t stamp, const uint64_t *words)
{
    struct ring_anchor anchor = {stamp + words[2], words[0], (int64_t)words[1]};
    timebase_anchor(&image->timebase, &anchor);
    trace_anchor_wall_time(image->trace, words[0], (int64_t)(words[1] - words[0]));
}

static void take_owner(struct image *image, struct lane *lane, const uint64_t *words)
{
    struct lane_owner owner = {(uint32_t)words[0], (int32_t)words[1], words[2], (uint32_t)words[3]};
    image_set_owner(image, lane, owner, MAX(lane->first->first_event, lane->events));
    image_follow_mode(image, lane->thread, (uint32_t)words[4]);
}

enum mapping_change { MAPS_MEMORY, MAPS_FILE, UNMAPS };

/* `range` is an address and a size. */
static void add_mapping(struct image *image, const struct lane *lane, enum mapping_change change,
                        uint64_t call, const uint64_t *range, uint32_t stack)
{
    struct event *event =
        image_add_event(image, change == UNMAPS ? EVENT_UNMAP : EVENT_MAP, lane->thread);
    event->call = known_call(call);
    event->flags = change == MAPS_MEMORY ? EVENT_ANONYMOUS : 0;
    event->stack = stack;
    event->mapping.address = range[0];
    event->mapping.size = MIN(range[1], UINT64_MAX - range[0]);
    file_mappings_set(image->file_mappings, range[0], event->mapping.size, change == MAPS_FILE);
}

static void add_remap(struct image *image, const struct lane *lane, const uint64_t *words,
                      uint32_t stack)
{
    const uint64_t *old_range = words + 2;
    bool is_file = file_mappings_contain(image->file_mappings, old_range[0]);
    if (old_range[1])
        add_mapping(image, lane, UNMAPS, CALL_MREMAP, old_range, stack);
    add_mapping(image, lane, is_file ? MAPS_FILE : MAPS_MEMORY, CALL_MREMAP, words, stack);
}

static void add_fork(struct image *image, const struct lane *lane, const struct ring_record *record,
                     uint32_t stack)
{
    int32_t pid = (int32_t)record->words[1];
    enum trace_call call = known_call(record->words[0]);
    g_autofree char *program = g_strndup(record->text, record->text_length);
    expected_children_expect(image->offspring, &(struct expected_child){
                                                   .parent = image->process->id,
                                                   .pid = pid,
                                                   .program = call == CALL_FORK ? NULL : program,
                                                   .drops_preload = record->words[2] != 0,
                                                   .time_ns = image->timebase.last_ns,
                                               });

    /* A vfork child reports itself again for each program that it tries. */
    if (call == CALL_VFORK && pid == image->last_vfork_child)
        return;
    image->last_vfork_child = pid;
    struct event *event = image_add_event(image, EVENT_FORK, lane->thread);
    event->call = call;
    event->stack = stack;
    event->fork.child_pid = (uint32_t)pid;
}

static void add_module(struct image *image, const struct lane *lane, bool loaded, uint64_t entry)
{
    struct ring_module module;
    uint32_t id = code_map_module(&image->code, entry, &module);
    if (id == NO_ID)
        return;
    /* Threads that meet a module at the same time may each announce it. */
    void *key = GSIZE_TO_POINTER(module.start);
    if (!loaded)
        g_hash_table_remove(image->loaded_modules, key);
    else if (!g_hash_table_add(image->loaded_modules, key))
        return;

    struct event *event =
        image_add_event(image, loaded ? EVENT_MODULE_LOAD : EVENT_MODULE_UNLOAD, lane->thread);
    event->module.id = id;
    event->module.address = module.start;
    event->module.size = module.end - module.start;
}

void image_follow_mode(struct image *image, uint32_t thread, uint32_t word)
{
    if (!word || !ring_mode_is_newer(word, image->mode_word))
        return;
    image->mode_word = word;
    image_add_event(image, EVENT_MODE, thread)->mode.mode = ring_mode_in(word);
}

void image_translate(struct image *image, struct lane *lane, const struct ring_record *record,
                     uint32_t stack)
{
    const uint64_t *words = record->words;
    switch (record->kind) {
    case RING_OWNER:
        take_owner(image, lane, words);
        break;
    case RING_ANCHOR:
        image_take_anchor(image, lane->decoder.stamp, words);
        break;
    case RING_KEPT:
        break;
    case RING_THREAD_CREATE:
        image_note_thread_creation(image, words[0], stack);
        break;
    case RING_SPAWN_FAILED:
        expected_children_cancel(image->offspring, image->process->id, (int32_t)words[0]);
        break;
    case RING_MAP:
        add_mapping(image, lane, words[3] ? MAPS_MEMORY : MAPS_FILE, words[0], words + 1, stack);
        break;
    case RING_UNMAP:
        add_mapping(image, lane, UNMAPS, words[0], words + 1, stack);
        break;
    case RING_REMAP:
        add_remap(image, lane, words, stack);
        break;
    case RING_RSS:
        image_add_event(image, EVENT_RSS, lane->thread)->rss.bytes = words[0];
        break;
    case RING_THREAD_START:
        image_start_thread(image, lane, record);
        break;
    case RING_THREAD_NAME:
        image_name_thread(image, record);
        break;
    case RING_THREAD_EXIT:
        image_end_thread(image, lane);
        break;
    case RING_FORK:
        add_fork(image, lane, record, stack);
        break;
    case RING_MODULE_LOAD:
    case RING_MODULE_UNLOAD:
        add_module(image, lane, record->kind == RING_MODULE_LOAD, words[0]);
        break;
    case RING_OWN:
        image_add_user_event(image, lane, record, stack);
        break;
    case RING_MODE:
        image_follow_mode(image, lane->thread, (uint32_t)words[0]);
        break;
    case RING_SAMPLE:
        lane->sample_address = words[0];
        lane->sample_level = (uint8_t)MIN(words[1], MAX_SAMPLE_LEVEL);
        break;
    default:
        image->damaged = true;
    }
}
