#include "reader/analyses/diff/counterparts.h"

void counterparts_join(struct counterparts *counterparts, struct counterpart *counterpart,
                       enum side side, const struct code *code)
{
    counterparts->by_code[side]->pdata[code->id] = counterpart;
    if (!counterpart->codes[side])
        counterpart->codes[side] = code;
}

struct counterpart *counterparts_add(struct counterparts *counterparts, const struct code *before,
                                     const struct code *after)
{
    struct counterpart *counterpart = g_new0(struct counterpart, 1);
    counterpart->id = counterparts->all->len;
    g_ptr_array_add(counterparts->all, counterpart);
    if (before)
        counterparts_join(counterparts, counterpart, BEFORE, before);
    if (after)
        counterparts_join(counterparts, counterpart, AFTER, after);
    return counterpart;
}

struct counterpart *counterparts_add_pair(struct counterparts *counterparts,
                                          const struct pair *pair)
{
    return counterparts_add(counterparts,
                            codes_at(counterparts->analyses[BEFORE]->codes, pair->items[BEFORE]),
                            codes_at(counterparts->analyses[AFTER]->codes, pair->items[AFTER]));
}

void add_allocation_traits(GArray *pairing, enum side side, uint32_t item, uint64_t scope,
                           const struct call_edge *edge)
{
    enum { SIZES_WEIGHT = 3, COUNT_WEIGHT = 1 };
    if (!edge->sizes.after_most)
        return;
    uint64_t sizes = (uint64_t)edge->sizes.least << 32 | edge->sizes.after_most;
    pairing_add(pairing, side, item, trait_with(trait_with(scope, 's'), sizes), SIZES_WEIGHT);
    pairing_add(pairing, side, item, trait_with(trait_with(scope, 'n'), edge->allocated.blocks),
                COUNT_WEIGHT);
}

static void give_rest_their_own(struct counterparts *counterparts, enum grain grain)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct codes *codes = counterparts->analyses[side]->codes;
        for (uint32_t id = 0; id < codes_count(codes); id++) {
            const struct code *code = codes_at(codes, id);
            if (code->at[grain] == code && !counterpart_of(counterparts, side, code))
                counterparts_join(counterparts, counterparts_add(counterparts, NULL, NULL), side,
                                  code);
        }
    }
}

/* Otherwise a site would seem to move between a wrapper and its caller. */
static void share_wrappers(struct counterparts *counterparts)
{
    struct folding *foldings[SIDE_COUNT] = {analysis_folding(counterparts->analyses[BEFORE]),
                                            analysis_folding(counterparts->analyses[AFTER])};
    for (unsigned id = 0; id < counterparts->all->len; id++) {
        const struct code **codes = ((struct counterpart *)counterparts->all->pdata[id])->codes;
        if (!codes[BEFORE] || !codes[AFTER])
            continue;
        for (enum side side = 0; side < SIDE_COUNT; side++) {
            enum side other = side == BEFORE ? AFTER : BEFORE;
            if (folding_has_exception(foldings[side], codes[side]))
                folding_add_exception(foldings[other], codes[other]);
            else if (folding_reason(foldings[side], codes[side]))
                folding_add_wrapper(foldings[other], codes[other]);
        }
    }
}

struct counterparts *counterparts_new(struct analysis *before, struct analysis *after)
{
    struct owner *owner = stream_owner(after->stream);
    struct counterparts *counterparts = owned_new(owner, struct counterparts);
    *counterparts = (struct counterparts){
        .analyses = {before, after},
        .all = owned_pointers(owner, g_free),
    };
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct analysis *analysis = counterparts->analyses[side];
        counterparts->graphs[side] =
            own(owner, call_graph_of(analysis), (GDestroyNotify)g_array_unref);
        counterparts->by_code[side] = owned_pointers(owner, NULL);
        g_ptr_array_set_size(counterparts->by_code[side], (int)codes_count(analysis->codes));
    }
    match_functions(counterparts);
    give_rest_their_own(counterparts, GRAIN_FUNCTION);
    share_wrappers(counterparts);
    match_lines(counterparts);
    give_rest_their_own(counterparts, GRAIN_LINE);
    return counterparts;
}
