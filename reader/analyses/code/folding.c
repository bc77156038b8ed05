#include "reader/analyses/code/folding.h"

#include "reader/analyses/code/runtimes.h"
#include "reader/analyses/code/wrappers.h"
#include "reader/base/containers.h"
#include "reader/stream/function_match.h"

struct verdict {
    bool decided;
    bool in_system_library, is_users;
    enum fold_reason reason;
    uint64_t uses; /* how often it was taken off a stack */
};

enum presence { NOT_ASKED, ABSENT, PRESENT };

struct folding {
    struct codes *codes;
    struct fold_settings settings;
    GArray *verdicts;                          /* struct verdict, by the function's code */
    GArray *users_in_frames, *users_in_stacks; /* uint8_t: enum presence, by id */
    GHashTable *exceptions;                    /* a set of codes, as in struct wrappers */
    unsigned learnt_stacks, version;
};

struct folding *folding_new(struct owner *owner, struct codes *codes,
                            const struct fold_settings *settings)
{
    struct folding *folding = owned_new(owner, struct folding);
    *folding = (struct folding){
        .codes = codes,
        .settings = *settings,
        .verdicts = owned_array(owner, sizeof(struct verdict)),
        .users_in_frames = owned_array(owner, 1),
        .users_in_stacks = owned_array(owner, 1),
        .exceptions = owned_table(owner, NULL, NULL, NULL, NULL),
    };
    return folding;
}

struct codes *folding_codes(const struct folding *folding)
{
    return folding->codes;
}

static enum fold_reason reason_by_name(const struct folding *folding, const struct code *function)
{
    if (folding->settings.disabled || place_is_marker(&function->place))
        return NOT_FOLDED;
    for (char **pattern = folding->settings.functions; pattern && *pattern; pattern++)
        if (function_matches(function->name, *pattern))
            return FOLDED_NAMED;
    bool known = code_is_standard(function) || code_is_known_allocator(function);
    return known ? FOLDED_KNOWN : NOT_FOLDED;
}

static struct verdict *verdict_on(struct folding *folding, const struct code *code)
{
    const struct code *function = code->at[GRAIN_FUNCTION];
    struct verdict *verdict = array_slot(folding->verdicts, struct verdict, function->id);
    if (!verdict->decided)
        *verdict = (struct verdict){
            .decided = true,
            .in_system_library = code_is_in_system_library(function),
            .is_users = code_is_users(function),
            .reason = reason_by_name(folding, function),
        };
    return verdict;
}

bool folding_has_exception(const struct folding *folding, const struct code *code)
{
    return g_hash_table_contains(folding->exceptions, code);
}

enum fold_reason folding_reason(struct folding *folding, const struct code *code)
{
    enum fold_reason reason = verdict_on(folding, code)->reason;
    bool has_exceptions =
        reason == FOLDED_FOUND || (reason == FOLDED_KNOWN && code_is_known_allocator(code));
    if (has_exceptions && (folding_has_exception(folding, code) ||
                           folding_has_exception(folding, code->at[GRAIN_FUNCTION])))
        return NOT_FOLDED;
    return reason;
}

bool folding_is_users(struct folding *folding, const struct code *code)
{
    return verdict_on(folding, code)->is_users;
}

static bool frame_has_users(struct folding *folding, uint32_t frame)
{
    uint8_t *presence = array_slot(folding->users_in_frames, uint8_t, frame);
    if (*presence == NOT_ASKED) {
        const struct code *const *line = codes_of_frame(folding->codes, frame);
        while (*line && !folding_is_users(folding, *line))
            line++;
        *presence = *line ? PRESENT : ABSENT;
    }
    return *presence == PRESENT;
}

bool folding_stack_has_users(struct folding *folding, uint32_t stack)
{
    const struct trace *trace = codes_trace(folding->codes);
    /* A caller's id is smaller than its callee's, so this has room for all of them. */
    uint8_t *presences = (uint8_t *)array_with_index(folding->users_in_stacks, stack)->data;
    presences[NO_STACK] = ABSENT;
    uint32_t known = stack;
    while (presences[known] == NOT_ASKED) {
        if (frame_has_users(folding, trace_stack(trace, known).frame))
            presences[known] = PRESENT;
        else
            known = trace_stack(trace, known).caller;
    }
    for (; stack != known; stack = trace_stack(trace, stack).caller)
        presences[stack] = presences[known];
    return presences[known] == PRESENT;
}

void folding_add_wrapper(struct folding *folding, const struct code *function)
{
    struct verdict *verdict = verdict_on(folding, function);
    /* What a script's function does with an object is beyond what its calls can show. */
    if (verdict->reason != NOT_FOLDED ||
        frame_is_of_script(codes_trace(folding->codes), function->place.frame))
        return;
    verdict->reason = FOLDED_FOUND;
    folding->version++;
}

void folding_add_exception(struct folding *folding, const struct code *code)
{
    folding->version += g_hash_table_add(folding->exceptions, (void *)code);
}

/* Those of before lapse, since what remained in a running process may have been freed by now. */
static void replace_exceptions(struct folding *folding, const GPtrArray *exceptions)
{
    bool are_same = exceptions->len == g_hash_table_size(folding->exceptions);
    FOR_EACH_POINTER (const struct code, code, exceptions)
        are_same &= folding_has_exception(folding, code);
    if (are_same)
        return;
    g_hash_table_remove_all(folding->exceptions);
    folding->version++;
    FOR_EACH_POINTER (const struct code, code, exceptions)
        folding_add_exception(folding, code);
}

void folding_learn_from_flows(struct folding *folding, struct flow *flows)
{
    struct wrappers wrappers = find_wrappers(folding->codes, flows);
    FOR_EACH_POINTER (const struct code, function, wrappers.functions)
        folding_add_wrapper(folding, function);
    replace_exceptions(folding, wrappers.exceptions);
    wrappers_clear(&wrappers);
}

unsigned folding_version(const struct folding *folding)
{
    return folding->version;
}

void folding_learn(struct folding *folding, const struct site_totals *totals)
{
    unsigned stacks = site_totals_count(totals);
    if (folding->settings.disabled || stacks <= folding->learnt_stacks + folding->learnt_stacks / 8)
        return;
    folding->learnt_stacks = stacks;
    g_autofree struct flow *flows = flows_of_totals(codes_trace(folding->codes), totals);
    folding_learn_from_flows(folding, flows);
}

/* `_start` wanted no memory, whether or not it has its name. `after` follows `code`. */
static bool can_lead(const struct code *code, const struct code *last_folded,
                     struct code_walk after)
{
    if (!code || place_is_marker(&code->place))
        return false;
    return next_code(&after) || !code_is_in_system_library(last_folded);
}

static void count_uses(struct folding *folding, struct code_walk walk, unsigned folded)
{
    const struct code *code = next_code(&walk);
    for (; folded; folded--) {
        const struct code *caller = next_code(&walk);
        bool is_inner_part = folding_reason(folding, code) == FOLDED_KNOWN &&
                             folding_reason(folding, caller) == FOLDED_KNOWN;
        verdict_on(folding, code)->uses += folding_reason(folding, code) && !is_inner_part;
        code = caller;
    }
}

/* Whatever a function that the user named calls is a part of it. */
static unsigned depth_of_named(struct folding *folding, struct code_walk walk)
{
    unsigned depth = 0;
    for (const struct code *code; folding->settings.functions && (code = next_code(&walk)); depth++)
        if (folding_reason(folding, code) == FOLDED_NAMED)
            return depth;
    return 0;
}

/* One whose name is known. This looks up no native frame. */
static bool has_script(struct codes *codes, uint32_t stack)
{
    const struct trace *trace = codes_trace(codes);
    for (; trace->has_other_languages && stack != NO_STACK;
         stack = trace_stack(trace, stack).caller) {
        uint32_t frame = trace_stack(trace, stack).frame;
        if (!frame_is_of_script(trace, trace_frame(trace, frame)))
            continue;
        const struct code *code = *codes_of_frame(codes, frame);
        if (code->rank != RANK_RUNTIME && !place_hides_function(&code->place))
            return true;
    }
    return false;
}

/* How many places come before the innermost of the highest rank, if the first `least` do. */
static unsigned depth_of_script(struct code_walk walk, unsigned least)
{
    enum script_rank highest = RANK_RUNTIME;
    unsigned found = least;
    const struct code *code;
    for (unsigned depth = 0; highest < RANK_USERS && (code = next_code(&walk)); depth++) {
        if (depth >= least && code->rank > highest) {
            highest = code->rank;
            found = depth;
        }
    }
    return found;
}

/* Where a stack has a script, its runtime and libraries only do what that asks. */
static struct code_walk walk_to_fold(struct folding *folding, uint32_t stack, unsigned *at_least)
{
    struct code_walk walk = codes_of_stack(folding->codes, stack);
    *at_least = depth_of_named(folding, walk);
    if (folding->settings.disabled || !has_script(folding->codes, stack))
        return walk;
    walk.skips_runtime = true;
    *at_least = depth_of_script(walk, depth_of_named(folding, walk));
    return walk;
}

struct code_walk folded_walk(struct folding *folding, uint32_t stack, const struct code **via)
{
    unsigned at_least;
    const struct code_walk whole = walk_to_fold(folding, stack, &at_least);
    struct code_walk rest = whole;
    struct code_walk ahead = whole;
    const struct code *last_folded = NULL;
    const struct code *code;
    unsigned folded = 0;
    for (; (code = next_code(&ahead)) && (folded < at_least || folding_reason(folding, code));
         folded++) {
        last_folded = code;
        rest = ahead;
    }
    bool folds = folded && can_lead(code, last_folded, ahead);
    if (via)
        *via = folds ? last_folded : NULL;
    if (!folds)
        return whole;
    count_uses(folding, whole, folded);
    return rest;
}

static bool is_system_at(struct folding *folding, const GPtrArray *path, unsigned index)
{
    return verdict_on(folding, path->pdata[index])->in_system_library;
}

/* The main thread starts in `_start` and then libc; other threads start in libc. */
static void drop_start_up(struct folding *folding, GPtrArray *path)
{
    unsigned length = path->len;
    if (length < 2 || !is_system_at(folding, path, length - 2) ||
        place_is_marker(&((const struct code *)path->pdata[length - 1])->place))
        return;
    length--;
    while (length && is_system_at(folding, path, length - 1))
        length--;
    if (length)
        g_ptr_array_set_size(path, (int)length);
}

void folded_path(struct folding *folding, uint32_t stack, enum grain grain, GPtrArray *path)
{
    g_ptr_array_set_size(path, 0);
    struct code_walk walk = folded_walk(folding, stack, NULL);
    for (const struct code *code; (code = next_code(&walk));)
        g_ptr_array_add(path, (void *)code);
    if (!folding->settings.disabled)
        drop_start_up(folding, path);

    unsigned length = 0;
    for (unsigned i = 0; i < path->len; i++) {
        const struct code *code = ((const struct code *)path->pdata[i])->at[grain];
        if (grain != GRAIN_MODULE || !length || path->pdata[length - 1] != code)
            path->pdata[length++] = (void *)code;
    }
    g_ptr_array_set_size(path, (int)length);
}

static int compare_uses(const void *left, const void *right, void *verdicts)
{
    const struct verdict *by_code = verdicts;
    return larger_first(by_code[(*(const struct code *const *)left)->id].uses,
                        by_code[(*(const struct code *const *)right)->id].uses);
}

GPtrArray *folding_list(const struct folding *folding)
{
    GPtrArray *list = g_ptr_array_new();
    for (uint32_t id = 0; id < folding->verdicts->len; id++)
        if (g_array_index(folding->verdicts, struct verdict, id).uses)
            g_ptr_array_add(list, (void *)codes_at(folding->codes, id));
    g_ptr_array_sort_with_data(list, compare_uses, folding->verdicts->data);
    return list;
}
