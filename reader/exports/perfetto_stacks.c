#include "reader/exports/perfetto_stacks.h"

#include "reader/base/containers.h"
#include "reader/symbols/places.h"

enum {
    TABLE_FUNCTIONS = 5,
    TABLE_FRAMES = 6,
    TABLE_STACKS = 7,
    TABLE_BUILD_IDS = 16,
    TABLE_PATHS = 17,
    TABLE_MAPPINGS = 19,
};
enum { ENTRY_ID = 1, ENTRY_TEXT = 2 };
enum { MAPPING_BUILD_ID = 2, MAPPING_PATH = 7 };
enum { FRAME_FUNCTION = 2, FRAME_MAPPING = 3, FRAME_OFFSET = 4 };
enum { STACK_FRAME = 2 };

/* The ids of a frame's functions, innermost first. All zero until it is written. */
struct id_range {
    uint64_t first, count;
};

struct interned_stacks {
    struct packets *packets;
    const struct trace *trace;
    struct symbols *symbols;
    GHashTable *stacks, *mappings; /* those that are written */
    GArray *frames;                /* struct id_range */
    GArray *ids;                   /* of the stack at hand */
    uint64_t last_id;
};

static size_t open_entry(struct interned_stacks *stacks, unsigned table, uint64_t id)
{
    struct protobuf *message = packet_open(stacks->packets, PACKET_INTERNED_DATA, 0);
    size_t entry = protobuf_open(message, table);
    protobuf_number(message, ENTRY_ID, id);
    return entry;
}

static void close_entry(struct interned_stacks *stacks, size_t entry)
{
    protobuf_close(&stacks->packets->message, entry);
    packet_close(stacks->packets);
}

static void intern_text(struct interned_stacks *stacks, unsigned table, uint64_t id,
                        const char *raw)
{
    size_t entry = open_entry(stacks, table, id);
    protobuf_string(&stacks->packets->message, ENTRY_TEXT, raw);
    close_entry(stacks, entry);
}

/* Perfetto drops a frame without a mapping, so one is made up for a NULL module. */
static uint64_t intern_mapping(struct interned_stacks *stacks, const struct module *module)
{
    uint64_t id = module ? (uint64_t)module->id + 2 : 1;
    if (!g_hash_table_add(stacks->mappings, (void *)module))
        return id;
    const char *path = module ? module->path : "unknown";
    intern_text(stacks, TABLE_PATHS, id, path + (*path == '/'));
    intern_text(stacks, TABLE_BUILD_IDS, id, "");
    size_t entry = open_entry(stacks, TABLE_MAPPINGS, id);
    protobuf_number(&stacks->packets->message, MAPPING_BUILD_ID, id);
    protobuf_number(&stacks->packets->message, MAPPING_PATH, id);
    close_entry(stacks, entry);
    return id;
}

static uint64_t intern_function(struct interned_stacks *stacks, const char *name,
                                const struct module *module, uint64_t offset)
{
    uint64_t id = ++stacks->last_id;
    uint64_t mapping = intern_mapping(stacks, module);
    intern_text(stacks, TABLE_FUNCTIONS, id, name);
    size_t entry = open_entry(stacks, TABLE_FRAMES, id);
    protobuf_number(&stacks->packets->message, FRAME_FUNCTION, id);
    protobuf_number(&stacks->packets->message, FRAME_MAPPING, mapping);
    protobuf_number(&stacks->packets->message, FRAME_OFFSET, offset);
    close_entry(stacks, entry);
    return id;
}

/* Each inlined function is a frame of its own: Perfetto miscounts a frame with several. */
static struct id_range intern_frame(struct interned_stacks *stacks, uint32_t frame)
{
    struct id_range *range = array_slot(stacks->frames, struct id_range, frame);
    if (range->count)
        return *range;
    range->first = stacks->last_id + 1;
    struct place_walk walk = places_of_frame(stacks->trace, stacks->symbols, frame);
    for (struct place place; next_place(&walk, &place); range->count++) {
        g_autofree char *name = place_function_name(&place);
        intern_function(stacks, name, place.module, place.frame->offset);
    }
    return *range;
}

void intern_stack(struct interned_stacks *stacks, uint32_t stack)
{
    if (!g_hash_table_add(stacks->stacks, GUINT_TO_POINTER(stack)))
        return;
    GArray *ids = g_array_set_size(stacks->ids, 0);
    if (stack == NO_STACK) {
        uint64_t id = intern_function(stacks, "[no stack]", NULL, 0);
        g_array_append_val(ids, id);
    }
    for (uint32_t at = stack; at != NO_STACK; at = trace_stack(stacks->trace, at).caller) {
        struct id_range range = intern_frame(stacks, trace_stack(stacks->trace, at).frame);
        for (uint64_t id = range.first; id < range.first + range.count; id++)
            g_array_append_val(ids, id);
    }
    size_t entry = open_entry(stacks, TABLE_STACKS, interned_stack_id(stack));
    for (unsigned i = ids->len; i--;)
        protobuf_number(&stacks->packets->message, STACK_FRAME, g_array_index(ids, uint64_t, i));
    close_entry(stacks, entry);
}

struct interned_stacks *interned_stacks_new(struct packets *packets, struct symbols *symbols)
{
    struct owner *owner = stream_owner(packets->stream);
    struct interned_stacks *stacks = owned_new(owner, struct interned_stacks);
    *stacks = (struct interned_stacks){
        .packets = packets,
        .trace = stream_trace(packets->stream),
        .symbols = symbols,
        .stacks = owned_table(owner, NULL, NULL, NULL, NULL),
        .mappings = owned_table(owner, NULL, NULL, NULL, NULL),
        .frames = owned_array(owner, sizeof(struct id_range)),
        .ids = owned_array(owner, sizeof(uint64_t)),
    };
    return stacks;
}
