/* Lines move with every edit above them, so within a function a line is known mainly by what it
 * calls and allocates, and then by where it stands among the others. */
#include "reader/analyses/diff/counterparts.h"
#include "reader/base/containers.h"
#include "reader/base/text.h"

enum { MOST_ROUNDS = 16 };

enum weight { BY_SAME_BUILD = 1000, BY_CALLEE = 6, BY_POSITION = 1 };

struct round {
    struct counterparts *counterparts;
    GArray *pairing;
    enum side side;
};

static uint32_t function_id(const struct round *round, const struct code *line)
{
    return counterpart_of(round->counterparts, round->side, line->at[GRAIN_FUNCTION])->id;
}

static bool is_open(const struct round *round, const struct code *code)
{
    return code && code_is_within_function(code) &&
           !counterpart_of(round->counterparts, round->side, code);
}

static void add_trait(const struct round *round, const struct code *line, char kind, uint64_t value,
                      enum weight weight)
{
    pairing_add(round->pairing, round->side, line->id,
                trait_with(trait_with(function_id(round, line), (uint64_t)kind), value), weight);
}

static void add_calls(const struct round *round)
{
    const GArray *graph = round->counterparts->graphs[round->side];
    FOR_EACH (const struct call_edge, edge, graph) {
        if (!is_open(round, edge->caller))
            continue;
        add_trait(round, edge->caller, '>', edge->callee ? function_id(round, edge->callee) : NO_ID,
                  BY_CALLEE);
        add_allocation_traits(round->pairing, round->side, edge->caller->id,
                              function_id(round, edge->caller), edge);
    }
}

/* In code without lines, a call's offset in its function stands in. */
static uint32_t number_of(const struct code *line)
{
    const struct place *place = &line->place;
    return code_is_line(line) ? place->location.line
                              : (uint32_t)(place->frame->offset - place->function_offset);
}

static int compare_lines(const void *left, const void *right, void *round)
{
    const struct code *a = *(const struct code *const *)left;
    const struct code *b = *(const struct code *const *)right;
    if (function_id(round, a) != function_id(round, b))
        return larger_first(function_id(round, b), function_id(round, a));
    return larger_first(number_of(b), number_of(a));
}

/* A new array of the unmatched lines, in order within each function. */
static GPtrArray *open_lines(const struct round *round)
{
    const struct codes *codes = round->counterparts->analyses[round->side]->codes;
    GPtrArray *lines = g_ptr_array_new();
    for (uint32_t id = 0; id < codes_count(codes); id++)
        if (is_open(round, codes_at(codes, id)))
            g_ptr_array_add(lines, (void *)codes_at(codes, id));
    g_ptr_array_sort_with_data(lines, compare_lines, (void *)round);
    return lines;
}

/* `lines` are those of one function. */
static void add_positions(const struct round *round, const struct code *const *lines, size_t count)
{
    uint32_t first = number_of(lines[0]);
    uint32_t last = number_of(lines[count - 1]);
    for (size_t i = 0; i < count; i++) {
        const struct place *place = &lines[i]->place;
        uint32_t number = number_of(lines[i]);
        const char *file = place->location.file ? place->location.file : "";
        uint64_t position = trait_with(g_str_hash(path_last_component(file)), number);
        add_trait(round, lines[i], '=', position, BY_POSITION);
        add_trait(round, lines[i], 'f', number - first, BY_POSITION);
        add_trait(round, lines[i], 'l', last - number, BY_POSITION);
        add_trait(round, lines[i], 'r', i, BY_POSITION);
        if (place->module && place->module->build_id)
            add_trait(round, lines[i], 'b',
                      trait_with(position, g_str_hash(place->module->build_id)), BY_SAME_BUILD);
    }
}

static void add_all_positions(const struct round *round)
{
    g_autoptr(GPtrArray) open = open_lines(round);
    const struct code *const *lines = (const struct code *const *)open->pdata;
    for (size_t first = 0, end = 0; first < open->len; first = end) {
        while (end < open->len &&
               function_id(round, lines[end]) == function_id(round, lines[first]))
            end++;
        add_positions(round, lines + first, end - first);
    }
}

/* In one build, a line is only itself. */
static bool may_be_one(void *state, const struct pair *pair)
{
    const struct counterparts *counterparts = state;
    const struct module *before =
        codes_at(counterparts->analyses[BEFORE]->codes, pair->items[BEFORE])->place.module;
    const struct module *after =
        codes_at(counterparts->analyses[AFTER]->codes, pair->items[AFTER])->place.module;
    bool is_one_build =
        before && after && before->build_id && g_strcmp0(before->build_id, after->build_id) == 0;
    return !is_one_build || pair->score >= BY_SAME_BUILD / 10.0;
}

/* False if it found nothing new. */
static bool match_some_lines(struct counterparts *counterparts)
{
    struct round round = {counterparts, pairing_new(), BEFORE};
    for (; round.side < SIDE_COUNT; round.side++) {
        add_calls(&round);
        add_all_positions(&round);
    }
    g_autoptr(GArray) pairs = pairing_finish(round.pairing, 0, may_be_one, counterparts);
    FOR_EACH (const struct pair, pair, pairs)
        counterparts_add_pair(counterparts, pair);
    return pairs->len != 0;
}

/* Where the other trace has the function without lines, so must this one. */
static void merge_lines_without_counterparts(struct counterparts *counterparts)
{
    g_autofree uint8_t *sides_with_lines = g_new0(uint8_t, counterparts->all->len + 1);
    for (struct round round = {counterparts, NULL, BEFORE}; round.side < SIDE_COUNT; round.side++) {
        g_autoptr(GPtrArray) lines = open_lines(&round);
        for (unsigned i = 0; i < lines->len; i++)
            sides_with_lines[function_id(&round, lines->pdata[i])] |= 1 << round.side;
    }
    for (struct round round = {counterparts, NULL, BEFORE}; round.side < SIDE_COUNT; round.side++) {
        g_autoptr(GPtrArray) lines = open_lines(&round);
        for (unsigned i = 0; i < lines->len; i++) {
            struct counterpart *function =
                counterparts->all->pdata[function_id(&round, lines->pdata[i])];
            if (function->codes[!round.side] && sides_with_lines[function->id] == 1 << round.side)
                counterparts_join(counterparts, function, round.side, lines->pdata[i]);
        }
    }
}

void match_lines(struct counterparts *counterparts)
{
    merge_lines_without_counterparts(counterparts);
    for (int round = 0; round < MOST_ROUNDS && match_some_lines(counterparts); round++)
        continue;
}
