#include "reader/analyses/code/codes.h"

#include <inttypes.h>

#include "reader/analyses/code/namesakes.h"
#include "reader/base/containers.h"
#include "reader/base/text.h"
#include "reader/symbols/demangle.h"
#include "reader/symbols/routines.h"
#include "reader/symbols/short_name.h"

struct codes {
    const struct trace *trace;
    struct symbols *symbols;
    GPtrArray *all;          /* struct code, by id */
    GHashTable *by_identity; /* the same; a function has several identities */
    struct namesakes *namesakes;
    GPtrArray *by_frame; /* lists of lines; NULL until needed */
};

static void free_code(void *data)
{
    struct code *code = data;
    g_free(code->key);
    g_free(code->name);
    g_free(code->short_name);
    g_free(code->plain_label);
    g_free(code);
}

struct codes *codes_new(struct owner *owner, const struct trace *trace, struct symbols *symbols)
{
    struct codes *codes = owned_new(owner, struct codes);
    *codes = (struct codes){
        .trace = trace,
        .symbols = symbols,
        .all = owned_pointers(owner, free_code),
        .by_identity = owned_table(owner, g_str_hash, g_str_equal, g_free, NULL),
        .namesakes = namesakes_new(owner),
        .by_frame = owned_pointers(owner, g_free),
    };
    return codes;
}

const struct trace *codes_trace(const struct codes *codes)
{
    return codes->trace;
}

unsigned codes_count(const struct codes *codes)
{
    return codes->all->len;
}

const struct code *codes_at(const struct codes *codes, uint32_t id)
{
    return g_ptr_array_index(codes->all, id);
}

static struct code *add_code(struct codes *codes, const char *key, const char *name,
                             const struct place *place)
{
    struct code *code = g_new(struct code, 1);
    *code = (struct code){
        .id = codes->all->len,
        .key = g_strdup(key),
        .name = g_strdup(name),
        .place = *place,
        .rank = script_rank_of(place),
    };
    code->serves_scripts = code->rank == RANK_RUNTIME && !place_is_marker(place);
    g_ptr_array_add(codes->all, code);
    return code;
}

static struct code *find_code(const struct codes *codes, const char *identity)
{
    return identity ? g_hash_table_lookup(codes->by_identity, identity) : NULL;
}

static void add_identity(struct codes *codes, const char *identity, struct code *code)
{
    if (identity && !find_code(codes, identity))
        g_hash_table_insert(codes->by_identity, g_strdup(identity), code);
}

/* Files of one name are one module if they have one path, as builds of it do, or one build id. */
static const struct code *module_of(struct codes *codes, const struct place *place)
{
    const struct module *file = place->module;
    const char *name = file ? path_last_component(file->path) : "[no module]";
    if (file && place->frame->kind == FRAME_SCRIPT)
        name = script_short_path(file->path);
    g_autofree char *by_path = g_strconcat("module\n", file ? file->path : name, NULL);
    g_autofree char *by_build =
        file && file->build_id ? g_strconcat(name, "\nbuild ", file->build_id, NULL) : NULL;
    struct code *module = find_code(codes, by_path);
    if (!module)
        module = find_code(codes, by_build);
    if (!module) {
        module = add_code(codes, name, name, place);
        module->short_name = g_strdup(name);
        module->plain_label = g_strdup(name);
        module->at[GRAIN_MODULE] = module;
        namesakes_add(codes->namesakes, module);
    }
    add_identity(codes, by_path, module);
    add_identity(codes, by_build, module);
    return module;
}

static bool is_in_script_file(const struct place *place)
{
    return !frame_is_in_file(place->frame) && place->location.file && place->module;
}

bool code_is_in_script_file(const struct code *code)
{
    return is_in_script_file(&code->place);
}

const char *code_file_ending(const struct code *code, unsigned components)
{
    const char *file = code_is_module(code) ? code->place.module->path : code->place.location.file;
    const char *at = file + strlen(file);
    while (at > file && (at[-1] != '/' || --components))
        at--;
    return at;
}

void codes_drop_detail(struct codes *codes, const struct code *function)
{
    struct code *code = codes->all->pdata[function->id];
    code->label = code->plain_label;
    code->place_in_label = NULL;
}

static struct code *add_function(struct codes *codes, const struct code *module, const char *key,
                                 const char *name, const struct place *place)
{
    struct code *function = add_code(codes, key, name, place);
    bool is_declaration = place->location.function && !is_in_script_file(place);
    function->short_name = is_declaration ? function_short_name(name) : g_strdup(name);
    function->plain_label = is_declaration ? function_label(name) : g_strdup(name);
    function->at[GRAIN_LINE] = function->at[GRAIN_FUNCTION] = function;
    function->at[GRAIN_MODULE] = module;
    namesakes_add(codes->namesakes, function);
    return function;
}

static bool has_own_address(const struct place *place)
{
    return frame_is_in_file(place->frame) && place->location.function && !place->inlined;
}

/* For a place whose file and address are both new under that name. Another build of the module
 * may have been made in another folder. */
static bool is_other_function(const struct place *place, const struct place *known)
{
    const char *file = place->location.file;
    const char *known_file = known->location.file;
    if (is_in_script_file(place))
        return true;
    if (!place->location.function || *place->location.function == '[')
        return false;
    if (file && known_file)
        return place->module == known->module ||
               !g_str_equal(path_last_component(file), path_last_component(known_file));
    return place->module == known->module && has_own_address(place) && has_own_address(known);
}

/* Places with one name are in one function if they share its address, as the lines of a generated
 * parser do, or its file, as the copies of a header's function do. */
static const struct code *function_of(struct codes *codes, const struct place *place)
{
    const struct code *module = module_of(codes, place);
    const char *file = place->location.file;
    g_autofree char *name = place_function_name(place);
    g_autofree char *key = is_in_script_file(place)
                               ? g_strconcat(script_short_path(file), "//", name, NULL)
                               : g_strconcat(module->key, "/", name, NULL);
    g_autofree char *by_name = g_strdup_printf("%" PRIu32 " %s", module->id, key);
    uint64_t first_line = is_in_script_file(place) ? place->function_offset : 0;
    g_autofree char *by_file =
        file ? g_strdup_printf("%s\nin %s:%" PRIu64, by_name, file, first_line) : NULL;
    g_autofree char *by_address = has_own_address(place)
                                      ? g_strdup_printf("%s\nat %" PRIu32 "+%" PRIx64, by_name,
                                                        place->module->id, place->function_offset)
                                      : NULL;
    struct code *function = find_code(codes, by_address);
    if (!function)
        function = find_code(codes, by_file);
    if (!function) {
        function = find_code(codes, by_name);
        if (!function || is_other_function(place, &function->place))
            function = add_function(codes, module, key, name, place);
    }
    add_identity(codes, by_name, function);
    add_identity(codes, by_file, function);
    add_identity(codes, by_address, function);
    return function;
}

static const struct code *line_of(struct codes *codes, const struct place *place)
{
    const struct code *function = function_of(codes, place);
    const struct location *location = &place->location;
    bool has_line = location->file && location->line;
    if (!has_line && (location->function || !place->module))
        return function;
    g_autofree char *position =
        has_line
            ? g_strdup_printf("%s:%" PRIu32, path_last_component(location->file), location->line)
            : place_call_name(place);
    g_autofree char *identity = g_strdup_printf("%" PRIu32 "\n%s", function->id, position);
    struct code *line = find_code(codes, identity);
    if (!line) {
        g_autofree char *key = g_strconcat(function->key, "/", position, NULL);
        line = add_code(codes, key, function->name, place);
        add_identity(codes, identity, line);
        line->short_name = g_strdup(function->short_name);
        line->label = line->plain_label = g_strdup(has_line ? function->plain_label : position);
        line->at[GRAIN_LINE] = line;
        line->at[GRAIN_FUNCTION] = function;
        line->at[GRAIN_MODULE] = function->at[GRAIN_MODULE];
    }
    return line;
}

__attribute__((noinline)) static void learn_frame(struct codes *codes, uint32_t frame)
{
    const struct code **lines =
        g_new0(const struct code *, symbols_of(codes->symbols, frame)->count + 1);
    *table_slot(codes->by_frame, frame) = lines;
    struct place_walk walk = places_of_frame(codes->trace, codes->symbols, frame);
    for (struct place place; next_place(&walk, &place);)
        *lines++ = line_of(codes, &place);
}

const struct code *const *codes_of_frame(struct codes *codes, uint32_t frame)
{
    if (G_UNLIKELY(frame >= codes->by_frame->len || !codes->by_frame->pdata[frame]))
        learn_frame(codes, frame);
    return codes->by_frame->pdata[frame];
}

struct destination codes_frame_call(struct codes *codes, uint32_t id)
{
    return routines_call_of(symbols_routines(codes->symbols), trace_frame(codes->trace, id));
}

bool codes_frame_calls(struct codes *codes, uint32_t id, uint32_t callee_id)
{
    const struct frame *frame = trace_frame(codes->trace, id);
    struct destination call = codes_frame_call(codes, id);
    const struct symbol *callee = symbols_of(codes->symbols, callee_id);
    if (call.kind == DESTINATION_WITHIN)
        return trace_frame(codes->trace, callee_id)->module == frame->module &&
               call.address == callee->function_offset;
    g_autofree char *name = call.kind == DESTINATION_IMPORTED ? readable_name(call.name) : NULL;
    return name && g_strcmp0(name, callee->locations[callee->count - 1].function) == 0;
}

static inline const struct code *next_of_any_rank(struct code_walk *walk)
{
    if (!walk->next || !*walk->next) {
        if (walk->callers == NO_STACK)
            return NULL;
        struct stack_node node = trace_stack(walk->codes->trace, walk->callers);
        walk->next = codes_of_frame(walk->codes, node.frame);
        walk->callers = node.caller;
    }
    return *walk->next++;
}

const struct code *next_code(struct code_walk *walk)
{
    const struct code *code;
    do
        code = next_of_any_rank(walk);
    while (walk->skips_runtime && code && code->serves_scripts);
    return code;
}
