/* A function without a name is known by its company: its callers and callees, as far as those have
 * been matched, where within it the calls are, and what is allocated through them. Each round of
 * matches is company for the next. */
#include <inttypes.h>

#include "reader/analyses/diff/counterparts.h"
#include "reader/base/containers.h"

enum { MOST_ROUNDS = 64 };

enum weight { BY_NAME = 8, BY_CALL_OFFSET = 2, BY_NEIGHBOUR = 2, BY_ADDRESS = 1, BY_PLAIN_END = 1 };

/* More than any one trait but a name gives. */
static const double least_score = 3.25;

static bool is_function(const struct code *code)
{
    return code->at[GRAIN_FUNCTION] == code;
}

static bool has_name(const struct code *function)
{
    return function->place.location.function || place_is_marker(&function->place);
}

/* The name without what a compiler adds to a copy of a function: ".isra.0", " [clone .cold]", or
 * Rust's hash. NULL if it has no name. */
static char *plain_name(const struct code *function)
{
    static GRegex *additions;
    if (!has_name(function))
        return NULL;
    if (!additions)
        additions = g_regex_new("( \\[clone .*|::h[0-9a-f]{16}|"
                                "\\.(isra|constprop|part|cold|llvm|lto_priv|__uniq)\\b.*)$",
                                G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(additions, function->name, -1, 0, "", 0, NULL);
}

/* What functions are matched by. */
struct criterion {
    char *(*key_of)(const struct code *function, const struct criterion *criterion);
    GHashTable *shared_names; /* those that several functions of one side have */
    unsigned components;      /* of a file's path */
};

static char *name_alone(const struct code *function,
                        G_GNUC_UNUSED const struct criterion *criterion)
{
    return plain_name(function);
}

static char *name_and_file(const struct code *function, const struct criterion *criterion)
{
    g_autofree char *name = function->place.location.file ? plain_name(function) : NULL;
    if (!name || !g_hash_table_contains(criterion->shared_names, name))
        return NULL;
    return g_strconcat(name, "\n", code_file_ending(function, criterion->components), NULL);
}

/* NULL unless another module has its module's name. */
static char *name_and_module(const struct code *function,
                             G_GNUC_UNUSED const struct criterion *criterion)
{
    const struct code *module = function->at[GRAIN_MODULE];
    g_autofree char *name = code_shares_its_name(module) ? plain_name(function) : NULL;
    const char *file = function->place.location.file ? code_file_ending(function, 1) : NULL;
    return name ? g_strjoin("\n", name, module->label, file, NULL) : NULL;
}

/* NULL unless the build is known, and the function has an address of its own. */
static char *place_in_build(const struct code *function,
                            G_GNUC_UNUSED const struct criterion *criterion)
{
    const struct module *module = function->place.module;
    if (!frame_is_in_file(function->place.frame) || function->place.inlined ||
        !(module->build_id || module->file_size))
        return NULL;
    g_autofree char *build =
        module->build_id
            ? g_strdup(module->build_id)
            : g_strdup_printf("%" PRIu64 "-%" PRIu64, module->file_size, module->file_mtime_ns);
    return g_strdup_printf("%s+%" PRIx64, build, function->place.function_offset);
}

static void join(struct counterparts *counterparts, struct counterpart *match, enum side side,
                 const struct code *function)
{
    counterparts_join(counterparts, match, side, function);
    const struct code *first = match->codes[side];
    if (first != function)
        codes_drop_detail(counterparts->analyses[side]->codes, first);
}

/* Joins the unmatched functions whose keys are equal, where both sides have that key. */
static void match_by_key(struct counterparts *counterparts, struct criterion criterion)
{
    g_autoptr(GHashTable) groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct codes *codes = counterparts->analyses[side]->codes;
        for (uint32_t id = 0; id < codes_count(codes); id++) {
            const struct code *code = codes_at(codes, id);
            bool is_open = is_function(code) && !counterpart_of(counterparts, side, code);
            g_autofree char *key = is_open ? criterion.key_of(code, &criterion) : NULL;
            GPtrArray *earlier = key ? g_hash_table_lookup(groups, key) : NULL;
            if (key && side == BEFORE) {
                if (!earlier)
                    g_hash_table_insert(groups, g_steal_pointer(&key), earlier = g_ptr_array_new());
                g_ptr_array_add(earlier, (void *)code);
            } else if (earlier) {
                struct counterpart *match = counterpart_of(counterparts, BEFORE, earlier->pdata[0]);
                match = match ? match : counterparts_add(counterparts, NULL, NULL);
                for (unsigned i = 0; i < earlier->len; i++)
                    join(counterparts, match, BEFORE, earlier->pdata[i]);
                join(counterparts, match, AFTER, code);
            }
        }
    }
}

/* Functions that share a name go by their files first. Those that have moved are left over. */
static void match_namesakes(struct counterparts *counterparts)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct codes *codes = counterparts->analyses[side]->codes;
        for (uint32_t id = 0; id < codes_count(codes); id++)
            if (codes_at(codes, id)->place_in_label && has_name(codes_at(codes, id)))
                g_hash_table_add(names, plain_name(codes_at(codes, id)));
    }
    for (unsigned components = MOST_TELLING_COMPONENTS; components && g_hash_table_size(names);
         components--)
        match_by_key(counterparts, (struct criterion){name_and_file, names, components});
}

/* Programs may be renamed, and libraries get new versions. */
static uint64_t module_trait(const struct code *function)
{
    const char *name = function->at[GRAIN_MODULE]->name;
    const char *suffix = strstr(name, ".so");
    g_autofree char *stem = g_strndup(name, suffix ? strcspn(name, "-.") : 0);
    return g_str_hash(stem);
}

struct round {
    struct counterparts *counterparts;
    GArray *pairing;
    enum side side;
};

/* The function of the line, if that is still to be matched. */
static const struct code *open_function(const struct round *round, const struct code *line)
{
    const struct code *function = line ? line->at[GRAIN_FUNCTION] : NULL;
    return function && !counterpart_of(round->counterparts, round->side, function) ? function
                                                                                   : NULL;
}

static void add_trait(const struct round *round, const struct code *function, char kind,
                      uint64_t value, enum weight weight)
{
    pairing_add(round->pairing, round->side, function->id,
                trait_with(trait_with(module_trait(function), (uint64_t)kind), value), weight);
}

/* `line` is NULL at either end of a stack. */
static void add_neighbour(const struct round *round, const struct code *function, char kind,
                          const struct code *line, uint64_t call_offset)
{
    if (open_function(round, line))
        return;
    uint64_t who =
        line ? counterpart_of(round->counterparts, round->side, line->at[GRAIN_FUNCTION])->id
             : UINT64_MAX;
    add_trait(round, function, kind, who, line ? BY_NEIGHBOUR : BY_PLAIN_END);
    if (call_offset)
        add_trait(round, function, kind, trait_with(who, call_offset), BY_CALL_OFFSET);
}

static void add_edge(const struct round *round, const struct call_edge *edge)
{
    const struct code *caller = open_function(round, edge->caller);
    const struct code *callee = open_function(round, edge->callee);
    if (caller) {
        add_neighbour(round, caller, '>', edge->callee, edge->call_offset);
        add_allocation_traits(round->pairing, round->side, caller->id,
                              trait_with(module_trait(caller), !edge->callee), edge);
        if (edge->call_offset)
            add_trait(round, caller, 'o', edge->call_offset, BY_CALL_OFFSET);
    }
    if (callee) {
        add_neighbour(round, callee, '<', edge->caller, edge->call_offset);
        add_trait(round, callee, 'a', callee->place.function_offset, BY_ADDRESS);
        if (has_name(callee))
            add_trait(round, callee, 'N', g_str_hash(callee->short_name), BY_NAME);
        /* Any two functions that start stacks are alike: they do nothing else. */
        if (!edge->caller)
            add_trait(round, callee, 'S', 0, BY_NEIGHBOUR);
    }
}

/* Two names that differ are two functions, unless only their parameters do. */
static bool may_be_one(void *state, const struct pair *pair)
{
    const struct counterparts *counterparts = state;
    const struct code *before =
        codes_at(counterparts->analyses[BEFORE]->codes, pair->items[BEFORE]);
    const struct code *after = codes_at(counterparts->analyses[AFTER]->codes, pair->items[AFTER]);
    return !has_name(before) || !has_name(after) ||
           g_str_equal(before->short_name, after->short_name);
}

/* False if it found nothing new. */
static bool match_by_company(struct counterparts *counterparts)
{
    struct round round = {counterparts, pairing_new(), BEFORE};
    for (; round.side < SIDE_COUNT; round.side++) {
        const GArray *graph = counterparts->graphs[round.side];
        FOR_EACH (const struct call_edge, edge, graph)
            add_edge(&round, edge);
    }
    g_autoptr(GArray) pairs = pairing_finish(round.pairing, least_score, may_be_one, counterparts);
    FOR_EACH (const struct pair, pair, pairs) {
        struct counterpart *match = counterparts_add_pair(counterparts, pair);
        match->is_guess = !has_name(match->codes[BEFORE]) || !has_name(match->codes[AFTER]);
    }
    return pairs->len != 0;
}

void match_functions(struct counterparts *counterparts)
{
    match_by_key(counterparts, (struct criterion){.key_of = name_and_module});
    match_namesakes(counterparts);
    match_by_key(counterparts, (struct criterion){.key_of = name_alone});
    match_by_key(counterparts, (struct criterion){.key_of = place_in_build});
    for (int round = 0; round < MOST_ROUNDS && match_by_company(counterparts); round++)
        continue;
}
