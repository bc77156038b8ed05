#include "reader/sources/ring/translator.h"

#include "reader/sources/ring/file_mappings.h"
#include "ringbuf/format/mode.h"

void translator_init(struct translator *translator, struct trace *trace, uint32_t process,
                     struct ring_file *file, struct expected_children *children)
{
    struct owner *owner = owner_new();
    *translator = (struct translator){
        .owner = owner,
        .trace = trace,
        .view = &file->view,
        .children = children,
        .events.process = process,
        .user_events = {.owner = owner, .trace = trace, .view = &file->view},
        .rss = {.header = file->view.header, .events = &translator->events},
        .loaded_modules = owned_table(owner, NULL, NULL, NULL, NULL),
        .file_mappings = own(owner, file_mappings_new(), (GDestroyNotify)g_tree_unref),
        .mode_word = ring_first_mode_word(file->view.checked.start_mode),
    };
    timebase_init(&translator->events.timebase, &file->view.checked);
    timebase_shift(&translator->events.timebase, file->view.clock_shift_ns);
    translator->events.timebase.last_ns = ring_file_identity(file).start_ns;
    code_map_init(&translator->code, trace, file);
    thread_map_init(&translator->threads, owner, trace, file->view.header, &translator->events);
}

void translator_clear(struct translator *translator)
{
    event_buffer_clear(&translator->events);
    code_map_clear(&translator->code);
    owner_free(translator->owner);
}

static const struct ring_process_key *writer_of(const struct translator *translator)
{
    return &translator->view->checked.identity.process;
}

static uint8_t known_call(uint64_t call)
{
    return call < CALL_COUNT ? (uint8_t)call : CALL_NONE;
}

void translator_take_anchor(struct translator *translator, uint64_t stamp, const uint64_t *words)
{
    uint64_t time_ns = ring_view_time(translator->view, words[0]);
    struct ring_anchor anchor = {stamp + words[2], time_ns, (int64_t)words[1]};
    timebase_anchor(&translator->events.timebase, &anchor);
    trace_anchor_wall_time(translator->trace, time_ns, (int64_t)(words[1] - time_ns));
}

enum mapping_change { MAPS_MEMORY, MAPS_FILE, UNMAPS };

/* `range` is an address and a size. */
static void add_mapping(struct translator *translator, const struct lane_reader *lane,
                        enum mapping_change change, uint64_t call, const uint64_t *range,
                        uint32_t stack)
{
    struct event *event = event_buffer_add(
        &translator->events, change == UNMAPS ? EVENT_UNMAP : EVENT_MAP, lane->thread);
    event->call = known_call(call);
    event->flags = change == MAPS_MEMORY ? EVENT_ANONYMOUS : 0;
    event->stack = stack;
    event->mapping.address = range[0];
    event->mapping.size = MIN(range[1], UINT64_MAX - range[0]);
    file_mappings_set(translator->file_mappings, range[0], event->mapping.size,
                      change == MAPS_FILE);
}

static void add_remap(struct translator *translator, const struct lane_reader *lane,
                      const uint64_t *words, uint32_t stack)
{
    const uint64_t *old_range = words + 2;
    bool is_file = file_mappings_contain(translator->file_mappings, old_range[0]);
    if (old_range[1])
        add_mapping(translator, lane, UNMAPS, CALL_MREMAP, old_range, stack);
    add_mapping(translator, lane, is_file ? MAPS_FILE : MAPS_MEMORY, CALL_MREMAP, words, stack);
}

static void add_fork(struct translator *translator, const struct lane_reader *lane,
                     const struct ring_record *record, uint32_t stack)
{
    int32_t pid = (int32_t)record->words[1];
    enum trace_call call = known_call(record->words[0]);
    g_autofree char *program = g_strndup(record->text, record->text_length);
    expected_children_expect(translator->children,
                             &(struct expected_child){
                                 .parent = translator->events.process,
                                 .pid = pid_seen_by(writer_of(translator), pid),
                                 .program = call == CALL_FORK ? NULL : program,
                                 .drops_preload = record->words[2] != 0,
                                 .is_removed_at_end = translator->view->checked.is_removed_at_end,
                                 .time_ns = translator->events.timebase.last_ns,
                             });

    /* A vfork child reports itself again for each program that it tries. */
    if (call == CALL_VFORK && pid == translator->last_vfork_child)
        return;
    translator->last_vfork_child = pid;
    struct event *event = event_buffer_add(&translator->events, EVENT_FORK, lane->thread);
    event->call = call;
    event->stack = stack;
    event->fork.child_pid = (uint32_t)pid;
}

static void add_module(struct translator *translator, const struct lane_reader *lane, bool loaded,
                       uint64_t entry)
{
    struct ring_module module;
    uint32_t id = code_map_module(&translator->code, entry, &module);
    if (id == NO_ID)
        return;
    /* Threads that meet a module at the same time may each announce it. */
    void *key = GSIZE_TO_POINTER(module.start);
    if (!loaded)
        g_hash_table_remove(translator->loaded_modules, key);
    else if (!g_hash_table_add(translator->loaded_modules, key))
        return;

    struct event *event = event_buffer_add(
        &translator->events, loaded ? EVENT_MODULE_LOAD : EVENT_MODULE_UNLOAD, lane->thread);
    event->module.id = id;
    event->module.address = module.start;
    event->module.size = module.end - module.start;
}

static struct event *add_found(struct translator *translator, const struct lane_reader *lane,
                               enum event_kind kind, const uint64_t *words, uint32_t stack)
{
    struct event *event = event_buffer_add(&translator->events, kind, lane->thread);
    event->stack = stack;
    event->found.count = words[0];
    event->found.size = words[1];
    return event;
}

void translator_follow_mode(struct translator *translator, uint32_t thread, uint32_t word)
{
    if (!word || !ring_mode_is_newer(word, translator->mode_word))
        return;
    translator->mode_word = word;
    event_buffer_add(&translator->events, EVENT_MODE, thread)->mode.mode = ring_mode_in(word);
}

void translator_take(struct translator *translator, struct lane_reader *lane,
                     const struct ring_record *record, uint32_t stack)
{
    const uint64_t *words = record->words;
    switch (record->kind) {
    case RING_KEPT:
        break;
    case RING_THREAD_CREATE:
        thread_map_note_creation(&translator->threads, words[0], stack);
        break;
    case RING_SPAWN_FAILED:
        expected_children_cancel(translator->children, translator->events.process,
                                 pid_seen_by(writer_of(translator), (int32_t)words[0]));
        break;
    case RING_MAP:
        add_mapping(translator, lane, words[3] ? MAPS_MEMORY : MAPS_FILE, words[0], words + 1,
                    stack);
        break;
    case RING_UNMAP:
        add_mapping(translator, lane, UNMAPS, words[0], words + 1, stack);
        break;
    case RING_REMAP:
        add_remap(translator, lane, words, stack);
        break;
    case RING_RSS:
        rss_samples_add(&translator->rss, lane->thread, words[0]);
        break;
    case RING_RSS_UNSEEN:
        /* The writer can no longer tell. An event of 0 bytes says so, and is not shown. */
        if (!translator->rss.is_probed)
            rss_samples_add(&translator->rss, lane->thread, 0);
        break;
    case RING_UNJOINED:
        add_found(translator, lane, EVENT_UNJOINED_THREADS, words, stack)->flags = EVENT_OWN_COUNT;
        break;
    case RING_RUNTIME_HOLDS:
        add_found(translator, lane, EVENT_RUNTIME_HOLDS, words, stack);
        break;
    case RING_THREAD_START:
        thread_map_start(&translator->threads, &translator->code, lane, record);
        break;
    case RING_THREAD_NAME:
        thread_map_name(&translator->threads, record);
        break;
    case RING_THREAD_EXIT:
        thread_map_end(&translator->threads, lane);
        break;
    case RING_FORK:
        add_fork(translator, lane, record, stack);
        break;
    case RING_MODULE_LOAD:
    case RING_MODULE_UNLOAD:
        add_module(translator, lane, record->kind == RING_MODULE_LOAD, words[0]);
        break;
    case RING_USER_EVENT:
        translator->damaged |= !user_event_add(&translator->user_events, &translator->events,
                                               lane->thread, record, stack);
        break;
    case RING_MODE:
        translator_follow_mode(translator, lane->thread, (uint32_t)words[0]);
        break;
    case RING_SAMPLE:
        lane->sample_address = words[0];
        lane->sample_level = (uint8_t)MIN(words[1], MAX_SAMPLE_LEVEL);
        break;
    default:
        translator->damaged = true;
    }
}
