#include "reader/tracefile/stored_jumps.h"

#include "reader/base/containers.h"
#include "reader/model/jump_map.h"
#include "reader/tracefile/record.h"

/* With the records before it, this stays below MAX_CHUNK_BYTES. */
enum { LARGEST_FUNCTION = 8 << 20 };

struct jump_encoder {
    const struct trace *trace;
    struct byte_buffer fields;
    GHashTable *frames_by_name; /* 1 more than the id of a frame in that function */
    uint32_t named_frames;

    uint32_t module;
    GTreeNode *last; /* the module's function that was written last, or NULL */
};

struct jump_decoder {
    struct trace *trace;
    GHashTable *symbols;
    GHashTable *maps;     /* by the file's id of a module still to come */
    struct jump_map *map; /* being read */
    uint64_t last_start;
};

static const char *outermost_name(const struct symbol *symbol)
{
    return symbol ? symbol->locations[symbol->count - 1].function : NULL;
}

struct jump_encoder *jump_encoder_new(struct owner *owner, const struct trace *trace)
{
    struct jump_encoder *encoder = owned_new(owner, struct jump_encoder);
    own(owner, &encoder->fields, (GDestroyNotify)buffer_clear);
    encoder->trace = trace;
    encoder->frames_by_name = owned_table(owner, g_str_hash, g_str_equal, NULL, NULL);
    return encoder;
}

static void index_frames(struct jump_encoder *encoder)
{
    while (encoder->named_frames < encoder->trace->frames->len) {
        const struct symbol *symbol = trace_frame(encoder->trace, encoder->named_frames++)->symbol;
        if (outermost_name(symbol) && symbol->count <= MAX_LOCATIONS)
            g_hash_table_insert(encoder->frames_by_name, (void *)outermost_name(symbol),
                                GUINT_TO_POINTER(encoder->named_frames));
    }
}

/* Most names are in the file already. `names` may be NULL. */
static void add_names(struct jump_encoder *encoder, const GPtrArray *names)
{
    buffer_add_number(&encoder->fields, names ? names->len : 0);
    for (unsigned i = 0; names && i < names->len; i++) {
        void *frame = g_hash_table_lookup(encoder->frames_by_name, names->pdata[i]);
        buffer_add_number(&encoder->fields, GPOINTER_TO_UINT(frame));
        if (!frame)
            field_add_text(&encoder->fields, names->pdata[i]);
    }
}

static void add_destination(struct byte_buffer *fields, const struct destination *destination,
                            uint64_t *last)
{
    buffer_add_number(fields, destination->from - *last);
    *last = destination->from;
    buffer_add_number(fields, 4 * destination->kind + 2 * destination->drops_result +
                                  destination->takes_pointer);
    if (destination->kind == DESTINATION_WITHIN)
        buffer_add_number(fields, destination->address);
    else if (destination->kind == DESTINATION_IMPORTED)
        field_add_text(fields, destination->name);
}

static void add_function(struct jump_encoder *encoder, const struct mapped_function *function,
                         uint64_t last_start)
{
    struct byte_buffer *fields = &encoder->fields;
    buffer_add_number(fields, function->start - last_start);
    buffer_add_number(fields, function->end - function->start);
    buffer_add_number(fields, function->is_entry);
    add_names(encoder, function->names);
    add_names(encoder, function->exports);
    uint64_t last = function->start;
    buffer_add_number(fields, function->jumps->len);
    FOR_EACH (const struct mapped_jump, jump, function->jumps) {
        add_destination(fields, &jump->destination, &last);
        add_names(encoder, jump->names);
    }
    last = function->start;
    buffer_add_number(fields, function->calls->len);
    FOR_EACH (const struct destination, call, function->calls)
        add_destination(fields, call, &last);
}

bool jump_encoder_write_next(struct jump_encoder *encoder, struct byte_buffer *records)
{
    const struct trace *trace = encoder->trace;
    while (encoder->module < trace->modules->len && !trace_module(trace, encoder->module)->jumps)
        encoder->module++;
    if (encoder->module == trace->modules->len)
        return false;
    index_frames(encoder);
    const struct jump_map *map = trace_module(trace, encoder->module)->jumps;
    GTreeNode *last = encoder->last;
    encoder->last = last ? g_tree_node_next(last) : g_tree_node_first(map->functions);
    if (!encoder->last) {
        buffer_add_number(&encoder->fields, encoder->module++);
        buffer_add_number(&encoder->fields, (uint64_t)g_tree_nnodes(map->functions));
        buffer_add_number(&encoder->fields, map->is_whole);
        record_add(records, RECORD_JUMP_MAP, &encoder->fields);
        return true;
    }
    add_function(encoder, g_tree_node_value(encoder->last),
                 last ? *(const uint64_t *)g_tree_node_key(last) : 0);
    if (buffer_size(&encoder->fields) <= LARGEST_FUNCTION)
        record_add(records, RECORD_FUNCTION, &encoder->fields);
    encoder->fields.at = encoder->fields.start;
    return true;
}

static void clear_decoder(void *decoder)
{
    jump_map_free(((struct jump_decoder *)decoder)->map);
}

struct jump_decoder *jump_decoder_new(struct owner *owner, struct trace *trace, GHashTable *symbols)
{
    struct jump_decoder *decoder = owned_new(owner, struct jump_decoder);
    *decoder = (struct jump_decoder){
        .trace = trace,
        .symbols = symbols,
        .maps = owned_table(owner, NULL, NULL, NULL, (GDestroyNotify)jump_map_free),
        .map = jump_map_new(),
    };
    return own(owner, decoder, clear_decoder);
}

static const char *take_name(struct jump_decoder *decoder, struct byte_cursor *fields)
{
    g_autofree char *text = field_take_text(fields);
    return trace_keep_string(decoder->trace, text ? text : "");
}

/* `*names` is made if need be. */
static void take_names(struct jump_decoder *decoder, struct byte_cursor *fields, GPtrArray **names)
{
    for (uint64_t left = take_number(fields); left && !*fields->overrun; left--) {
        uint64_t frame = take_number(fields);
        const char *name =
            frame
                ? outermost_name(g_hash_table_lookup(decoder->symbols, GSIZE_TO_POINTER(frame - 1)))
                : take_name(decoder, fields);
        if (!*names)
            *names = g_ptr_array_new();
        if (name) /* else that symbol was damaged */
            g_ptr_array_add(*names, (void *)name);
    }
}

static struct destination take_destination(struct jump_decoder *decoder, struct byte_cursor *fields,
                                           uint64_t *last)
{
    *last += take_number(fields);
    uint64_t form = take_number(fields);
    struct destination destination = {
        .takes_pointer = form & 1, .drops_result = form & 2, .from = *last};
    if (form / 4 < DESTINATION_KIND_COUNT)
        destination.kind = (enum destination_kind)(form / 4);
    if (destination.kind == DESTINATION_WITHIN)
        destination.address = take_number(fields);
    else if (destination.kind == DESTINATION_IMPORTED)
        destination.name = take_name(decoder, fields);
    return destination;
}

void jump_decoder_read_function(struct jump_decoder *decoder, struct byte_cursor *fields)
{
    uint64_t start = decoder->last_start += take_number(fields);
    struct mapped_function *function =
        jump_map_add(decoder->map, start, start + take_number(fields));
    function->is_entry = take_number(fields);
    take_names(decoder, fields, &function->names);
    take_names(decoder, fields, &function->exports);
    uint64_t last = start;
    for (uint64_t left = take_number(fields); left && !*fields->overrun; left--) {
        struct mapped_jump jump = {.destination = take_destination(decoder, fields, &last)};
        take_names(decoder, fields, &jump.names);
        g_array_append_val(function->jumps, jump);
    }
    last = start;
    for (uint64_t left = take_number(fields); left && !*fields->overrun; left--) {
        struct destination call = take_destination(decoder, fields, &last);
        g_array_append_val(function->calls, call);
    }
}

/* A map that has lost a function would deny its jumps, so it is dropped. */
void jump_decoder_end_map(struct jump_decoder *decoder, struct byte_cursor *fields)
{
    struct jump_map *map = decoder->map;
    uint64_t module = field_take_number(fields), count = field_take_number(fields);
    map->is_whole = field_take_number(fields);
    if (count == (uint64_t)g_tree_nnodes(map->functions))
        g_hash_table_insert(decoder->maps, GSIZE_TO_POINTER(module), map);
    else
        jump_map_free(map);
    decoder->map = jump_map_new();
    decoder->last_start = 0;
}

void jump_decoder_hand_over(struct jump_decoder *decoder, uint32_t index, struct module *module)
{
    void *map;
    if (!module->jumps &&
        g_hash_table_steal_extended(decoder->maps, GSIZE_TO_POINTER(index), NULL, &map))
        module->jumps = map;
}
