/* A direct call says which function it entered, and that one's jumps lead to the next frame. A call
 * through a pointer may have entered any function whose address is known somewhere, so it is in
 * doubt if the jumps of such a selected one can lead there. */
#include "reader/stream/tail_calls.h"

#include <string.h>

#include "reader/base/containers.h"
#include "reader/stream/function_match.h"
#include "reader/stream/installed_code.h"
#include "reader/symbols/demangle.h"
#include "reader/symbols/places.h"
#include "reader/symbols/routines.h"

/* What a way has led through. A function without a symbol may be any. */
enum passage { PAST_OTHERS, PAST_UNNAMED, PAST_SELECTED, PASSAGE_COUNT };

/* Where a jump that cannot be followed may lead. */
enum scope { TO_NOWHERE, TO_LIBC, TO_ANYWHERE };

struct routine_facts {
    bool is_judged;
    pattern_set selected;
    pattern_set *by_exit;            /* of the functions inlined at each jump; NULL until needed */
    uint32_t seen[PASSAGE_COUNT][2]; /* the last walk to come here, by the state of its way */
    uint32_t reached[PASSAGE_COUNT]; /* the last survey that found it behind a pointer */
};

struct frame_facts {
    bool is_read;
    struct routine *own, *called;
    uint32_t last_survey, last_callee; /* of `last_verdict` */
    struct tail_verdict last_verdict;
};

/* The jumps that may follow a call through a pointer, once a passage is made. */
struct reach {
    GArray *entries; /* struct entry */
    bool has_allocator;
    enum scope scope;
    GHashTable *open_modules; /* those with an entry that leads to such a jump */
};

struct entry {
    struct routine *routine;
    struct routine_exit way;
};

struct call {
    const struct module *from, *to; /* the second is NULL for the allocator */
    const struct routine *goal;     /* NULL for the allocator, or if the code there is unknown */
};

struct tail_calls {
    const struct trace *trace;
    struct symbols *symbols;
    struct routines *routines;
    char **patterns;
    bool has_names; /* and not only addresses */
    GArray *by_routine, *by_frame;
    uint32_t walks;

    uint32_t surveyed_modules, surveys;
    struct reach reaches[PASSAGE_COUNT];
    enum scope of_unread_imports;
    bool lacks_code;
};

static void clear_facts(void *facts)
{
    g_free(((struct routine_facts *)facts)->by_exit);
}

struct tail_calls *tail_calls_new(const struct trace *trace, struct symbols *symbols,
                                  char **patterns)
{
    struct tail_calls *calls = g_new(struct tail_calls, 1);
    *calls = (struct tail_calls){
        .trace = trace,
        .symbols = symbols,
        .routines = symbols_routines(symbols),
        .patterns = patterns,
        .by_routine = g_array_new(false, true, sizeof(struct routine_facts)),
        .by_frame = g_array_new(false, true, sizeof(struct frame_facts)),
        .surveys = 1,
    };
    for (; *patterns; patterns++)
        calls->has_names |= !strstr(*patterns, "+0x");
    for (enum passage passage = 0; passage < PASSAGE_COUNT; passage++) {
        calls->reaches[passage].entries = g_array_new(false, false, sizeof(struct entry));
        calls->reaches[passage].open_modules = g_hash_table_new(NULL, NULL);
    }
    g_array_set_clear_func(calls->by_routine, clear_facts);
    return calls;
}

void tail_calls_free(struct tail_calls *calls)
{
    g_array_unref(calls->by_routine);
    g_array_unref(calls->by_frame);
    for (enum passage passage = 0; passage < PASSAGE_COUNT; passage++) {
        g_array_unref(calls->reaches[passage].entries);
        g_hash_table_unref(calls->reaches[passage].open_modules);
    }
    g_free(calls);
}

bool tail_calls_lack_code(const struct tail_calls *calls)
{
    return calls->lacks_code;
}

/* What is selected. */

static pattern_set patterns_of_name(const struct tail_calls *calls, const char *name)
{
    pattern_set set = 0;
    for (size_t i = 0; name && calls->patterns[i]; i++)
        if (function_matches(name, calls->patterns[i]))
            set |= pattern_bit(i);
    return set;
}

/* The result holds until the next call. */
static struct routine_facts *facts_of(struct tail_calls *calls, const struct routine *routine)
{
    struct routine_facts *facts = array_slot(calls->by_routine, struct routine_facts, routine->id);
    if (facts->is_judged)
        return facts;
    facts->is_judged = true;
    FOR_EACH_POINTER (const char, name, routine->names)
        facts->selected |= patterns_of_name(calls, name);
    for (size_t i = 0; routine->module && calls->patterns[i]; i++) {
        uint64_t offset = offset_in_module(routine->module, calls->patterns[i]);
        if (offset >= routine->range.start && offset < routine->range.end)
            facts->selected |= pattern_bit(i);
    }
    return facts;
}

/* A distribution's code is asked for by the symbols that it has, which spares reading its DWARF. */
static bool is_users(const struct routine *routine)
{
    return routine->module && !module_is_installed(routine->module);
}

/* Those that are left by one of the routine's jumps. */
static pattern_set patterns_of_exit(struct tail_calls *calls, struct routine *routine,
                                    unsigned index)
{
    struct routine_facts *facts = facts_of(calls, routine);
    if (!is_users(routine))
        return facts->selected;
    if (!facts->by_exit) {
        unsigned count = routine_exits(calls->routines, routine)->len;
        facts->by_exit = g_new0(pattern_set, count);
        for (unsigned i = 0; i < count; i++) {
            g_autoptr(GPtrArray) names = routine_names_at_exit(calls->routines, routine, i);
            FOR_EACH_POINTER (const char, name, names)
                facts->by_exit[i] |= patterns_of_name(calls, name);
        }
    }
    return facts->selected | facts->by_exit[index];
}

static enum passage passage_of_exit(struct tail_calls *calls, struct routine *routine,
                                    unsigned index)
{
    if (patterns_of_exit(calls, routine, index))
        return PAST_SELECTED;
    return calls->has_names && is_users(routine) && !routine->names->len ? PAST_UNNAMED
                                                                         : PAST_OTHERS;
}

/* Jumps that cannot be followed. */

static bool is_libc(const struct module *module)
{
    const char *name = module ? path_last_component(module->path) : "";
    return g_str_has_prefix(name, "libc.so") || g_str_has_prefix(name, "libc-2.") ||
           module_is_loader(module);
}

/* Much of libc ends in a jump through tables of its own, which stay within it. */
static enum scope scope_of_pointer(const struct routine *routine)
{
    return is_libc(routine->module) ? TO_LIBC : TO_ANYWHERE;
}

/* An allocator may have its own of these. Stacks then end before them, as they do before malloc. */
static bool may_allocate_unseen(const struct routine *routine)
{
    static const char *const names[] = {"strdup",          "strndup", "realpath", "reallocf",
                                        "reallocarr",      "xallocx", "sbrk",     "brk",
                                        "_aligned_malloc", NULL};
    const char *name = routine->imported;
    if (!name || strstr(name, "free") || strstr(name, "delete"))
        return false;
    return g_strv_contains(names, name) || g_str_has_prefix(name, "mi_") ||
           g_str_has_prefix(name, "tc_") ||
           (g_str_has_prefix(name, "__libc_") && (strstr(name, "alloc") || strstr(name, "align")));
}

/* Of an import, beyond the definitions that are known. */
static enum scope scope_of_import(struct tail_calls *calls, struct routine *routine)
{
    if (!routine->imported)
        return TO_NOWHERE;
    if (g_str_has_prefix(routine->imported, "twalk")) /* ends in the program's function */
        return TO_ANYWHERE;
    return routine_exits(calls->routines, routine)->len ? TO_NOWHERE : calls->of_unread_imports;
}

static bool scope_holds(enum scope scope, const struct call *call)
{
    return scope == TO_ANYWHERE || (scope == TO_LIBC && is_libc(call->to) && !is_libc(call->from));
}

/* Calls through pointers. */

/* Demangling every symbol takes seconds in a large library. This is a word that the symbols of the
 * pattern's functions have in any scheme, or else is empty. */
static char *telltale_word(const char *pattern)
{
    if (strstr(pattern, "operator") || strchr(pattern, '{'))
        return g_strdup("");
    g_autofree char *readable = readable_name(pattern);
    const char *end = readable + strcspn(readable, "(<");
    while (end > readable && !g_ascii_isalnum(end[-1]))
        end--;
    const char *start = end;
    while (start > readable && (g_ascii_isalnum(start[-1]) || start[-1] == '_'))
        start--;
    return g_strndup(start, end - start);
}

static GPtrArray *list_candidates(struct tail_calls *calls, const struct module *module)
{
    GPtrArray *found = g_ptr_array_new();
    if (!module_is_installed(module)) {
        routines_list_jumping(calls->routines, module, NULL, found);
        return found;
    }
    for (char **pattern = calls->patterns; *pattern; pattern++) {
        g_autofree char *word = telltale_word(*pattern);
        uint64_t offset = offset_in_module(module, *pattern);
        if (!offset)
            routines_list_jumping(calls->routines, module, word, found);
        else if (routine_at(calls->routines, module, offset))
            g_ptr_array_add(found, routine_at(calls->routines, module, offset));
    }
    return found;
}

/* Without a symbol, the cold part of a function shows only by its jumps back into the middle. */
static enum passage passage_of_entry(struct tail_calls *calls, struct routine *routine,
                                     unsigned index)
{
    const struct routine_exit *way = &g_array_index(routine->exits, struct routine_exit, index);
    enum passage passage = passage_of_exit(calls, routine, index);
    bool goes_back = way->to && way->to->module && way->jump.address != way->to->range.start;
    return passage == PAST_UNNAMED && goes_back ? PAST_OTHERS : passage;
}

static bool has_passage(struct tail_calls *calls, struct routine *routine)
{
    if (routine->role || !(is_users(routine) || facts_of(calls, routine)->selected))
        return false;
    for (unsigned i = 0; i < routine_exits(calls->routines, routine)->len; i++)
        if (passage_of_entry(calls, routine, i) != PAST_OTHERS)
            return true;
    return false;
}

/* Whether functions that are not known may be selected along with it, as its overloads are. */
static bool may_have_namesakes(struct tail_calls *calls, const struct routine *routine)
{
    FOR_EACH_POINTER (const char, name, routine->names)
        if (patterns_of_name(calls, name) &&
            !g_strv_contains((const char *const *)calls->patterns, name))
            return true;
    return false;
}

static void find_entries(struct tail_calls *calls, const struct module *module)
{
    bool is_whole = routines_code_at_hand(calls->routines, module) == CODE_WHOLE;
    g_autoptr(GPtrArray) candidates = list_candidates(calls, module);
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    FOR_EACH_POINTER (struct routine, routine, candidates) {
        calls->lacks_code |= !is_whole && may_have_namesakes(calls, routine);
        if (has_passage(calls, routine))
            g_ptr_array_add(entries, routine);
    }
    if (is_whole)
        routines_keep_entries(calls->routines, module, entries);
    FOR_EACH_POINTER (struct routine, routine, entries) {
        for (unsigned i = 0; i < routine->exits->len; i++) {
            struct entry entry = {routine, g_array_index(routine->exits, struct routine_exit, i)};
            g_array_append_val(calls->reaches[passage_of_entry(calls, routine, i)].entries, entry);
        }
    }
}

static void survey_module(struct tail_calls *calls, const struct module *module)
{
    if (!module_has_routines(module))
        return;
    enum code_at_hand code = routines_code_at_hand(calls->routines, module);
    bool is_library = strstr(path_last_component(module->path), ".so");
    /* An executable counts only once a stack leads there, since it may be another process's. */
    calls->lacks_code |= code != CODE_WHOLE && is_library && !module_is_installed(module);
    if (code != CODE_NONE)
        find_entries(calls, module);
    else if (is_library)
        calls->of_unread_imports =
            MAX(calls->of_unread_imports, is_libc(module) ? TO_LIBC : TO_ANYWHERE);
}

static void spread(struct tail_calls *calls, enum passage passage, struct entry first)
{
    struct reach *reach = &calls->reaches[passage];
    enum scope scope = first.way.to ? TO_NOWHERE : TO_ANYWHERE;
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    if (first.way.to)
        g_ptr_array_add(pending, first.way.to);
    while (pending->len) {
        struct routine *routine = g_ptr_array_steal_index(pending, pending->len - 1);
        uint32_t *reached = &facts_of(calls, routine)->reached[passage];
        if (*reached == calls->surveys)
            continue;
        *reached = calls->surveys;
        reach->has_allocator |= routine->role == ROUTINE_ALLOCATES || may_allocate_unseen(routine);
        if (routine->role)
            continue;
        scope = MAX(scope, scope_of_import(calls, routine));
        FOR_EACH (const struct routine_exit, way, routine_exits(calls->routines, routine)) {
            if (way->to)
                g_ptr_array_add(pending, way->to);
            else
                scope = MAX(scope, scope_of_pointer(routine));
        }
    }
    reach->scope = MAX(reach->scope, scope);
    if (scope == TO_ANYWHERE)
        g_hash_table_add(reach->open_modules, (void *)first.routine->module);
}

bool tail_calls_survey(struct tail_calls *calls)
{
    if (calls->surveyed_modules == calls->trace->modules->len)
        return false;
    bool has_code = false;
    while (calls->surveyed_modules < calls->trace->modules->len) {
        const struct module *module = trace_module(calls->trace, calls->surveyed_modules++);
        has_code |= module_has_routines(module);
        survey_module(calls, module);
    }
    if (!has_code ||
        !(calls->reaches[PAST_UNNAMED].entries->len + calls->reaches[PAST_SELECTED].entries->len))
        return false;
    calls->surveys++;
    for (enum passage passage = PAST_UNNAMED; passage < PASSAGE_COUNT; passage++)
        FOR_EACH (const struct entry, entry, calls->reaches[passage].entries)
            spread(calls, passage, *entry);
    return true;
}

static bool pointer_may_pass(struct tail_calls *calls, enum passage passage,
                             const struct call *call)
{
    const struct reach *reach = &calls->reaches[passage];
    const struct routine *goal = call->goal;
    if (goal && goal->names->len && g_str_equal(goal->names->pdata[0], "main"))
        return false;
    if (goal ? facts_of(calls, goal)->reached[passage] == calls->surveys
             : !call->to && reach->has_allocator)
        return true;
    /* Nearly every stripped library jumps through some pointer. It does not put all in doubt. */
    if (passage == PAST_UNNAMED)
        return g_hash_table_contains(reach->open_modules, call->from) ||
               g_hash_table_contains(reach->open_modules, call->to);
    return scope_holds(reach->scope, call);
}

/* Direct calls. */

struct way {
    struct routine *routine;
    enum passage passage;
    pattern_set passed;
    bool is_past_goal; /* and so counts only if it is seen to come back */
};

/* How the ways from one routine end, by their passage. */
struct endings {
    bool at_goal[PASSAGE_COUNT], unknown[PASSAGE_COUNT];
    pattern_set passed;
};

static bool is_goal(const struct routine *routine, const struct call *call)
{
    return call->to ? routines_are_one_function(routine, call->goal)
                    : routine->role != ROUTINE_ORDINARY || may_allocate_unseen(routine);
}

static void add_further_ways(struct tail_calls *calls, struct way way, const struct call *call,
                             GArray *pending, struct endings *endings)
{
    bool is_selected = facts_of(calls, way.routine)->selected;
    enum scope unread = way.is_past_goal ? TO_NOWHERE : scope_of_import(calls, way.routine);
    bool *ending = unread == TO_LIBC ? endings->at_goal : endings->unknown;
    if (scope_holds(unread, call)) {
        ending[way.passage] = true;
        endings->passed |= unread == TO_LIBC ? way.passed : 0;
    }
    const GArray *exits = routine_exits(calls->routines, way.routine);
    for (unsigned i = 0; i < exits->len; i++) {
        enum passage passage = passage_of_exit(calls, way.routine, i);
        struct way further = way;
        further.routine = g_array_index(exits, struct routine_exit, i).to;
        further.passed |= patterns_of_exit(calls, way.routine, i);
        if (passage == PAST_SELECTED || !way.is_past_goal)
            further.passage = MAX(way.passage, passage);
        if (further.routine)
            g_array_append_val(pending, further);
        else if (!way.is_past_goal &&
                 (is_selected || scope_holds(scope_of_pointer(way.routine), call)))
            endings->unknown[further.passage] = true;
    }
}

static struct endings walk(struct tail_calls *calls, struct routine *first, const struct call *call)
{
    struct endings endings = {0};
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(struct way));
    g_array_append_vals(pending, &(struct way){.routine = first}, 1);
    calls->walks++;
    for (unsigned next = 0; next < pending->len; next++) {
        struct way way = g_array_index(pending, struct way, next);
        uint32_t *seen = &facts_of(calls, way.routine)->seen[way.passage][way.is_past_goal];
        if (*seen == calls->walks)
            continue;
        *seen = calls->walks;
        if (is_goal(way.routine, call)) {
            endings.at_goal[way.passage] = way.is_past_goal = true;
            endings.passed |= way.passed;
        }
        if (!way.routine->role || (call->to && way.routine->imported))
            add_further_ways(calls, way, call, pending, &endings);
    }
    return endings;
}

static struct tail_verdict judge_call(struct tail_calls *calls, struct routine *called,
                                      const struct call *call)
{
    /* Nearly all calls are the second. Only a circle of jumps could have led through another. */
    if (called &&
        (called->role || (called == call->goal &&
                          facts_of(calls, called)->reached[PAST_SELECTED] != calls->surveys)))
        return (struct tail_verdict){0};
    pattern_set entered = called ? facts_of(calls, called)->selected : 0;
    struct endings endings = called ? walk(calls, called, call) : (struct endings){0};
    bool may_be[PASSAGE_COUNT];
    for (enum passage passage = 0; passage < PASSAGE_COUNT; passage++)
        may_be[passage] = endings.at_goal[passage] || endings.unknown[passage];
    if (entered ||
        (endings.at_goal[PAST_SELECTED] && !may_be[PAST_OTHERS] && !may_be[PAST_UNNAMED]))
        return (struct tail_verdict){.passed = entered | endings.passed};
    bool is_unexplained = endings.unknown[PAST_OTHERS] || !endings.at_goal[PAST_OTHERS];
    return (struct tail_verdict){
        .is_in_doubt = may_be[PAST_SELECTED] ||
                       (is_unexplained && pointer_may_pass(calls, PAST_SELECTED, call)),
        .may_pass_unnamed =
            may_be[PAST_UNNAMED] || (is_unexplained && pointer_may_pass(calls, PAST_UNNAMED, call)),
    };
}

/* Of a distribution's code that is not at hand, only what the stacks show can be asked for. */
static bool needs_more_code(struct tail_calls *calls, const struct module *module, uint32_t frame)
{
    enum code_at_hand code = routines_code_at_hand(calls->routines, module);
    if (code == CODE_WHOLE || !strchr(module->path, '/'))
        return false;
    if (!module_is_installed(module))
        return !module_is_libtraces(module);
    const struct symbol *symbol = symbols_of(calls->symbols, frame);
    return code == CODE_NONE &&
           patterns_of_name(calls, symbol->locations[symbol->count - 1].function);
}

/* The result holds until the next call. */
static struct frame_facts *read_frame(struct tail_calls *calls, uint32_t id)
{
    struct frame_facts *facts = array_slot(calls->by_frame, struct frame_facts, id);
    const struct frame *frame = trace_frame(calls->trace, id);
    if (!facts->is_read && frame_is_in_file(frame)) {
        const struct module *module = trace_module(calls->trace, frame->module);
        calls->lacks_code |= needs_more_code(calls, module, id);
        facts->own = routine_at(calls->routines, module, frame_call_offset(frame));
        if (frame->kind == FRAME_RETURN)
            facts->called =
                routine_of(calls->routines, module, routines_call_of(calls->routines, frame));
    }
    facts->is_read = true;
    return facts;
}

/* An interrupted frame made no call, and the loader keeps pointers to the allocator alone. */
static bool may_hide_function(const struct trace *trace, const struct frame *caller,
                              uint32_t callee)
{
    return frame_is_in_file(caller) && caller->kind == FRAME_RETURN &&
           !(callee == NO_ID && module_is_loader(trace_module(trace, caller->module)));
}

struct tail_verdict tail_calls_judge(struct tail_calls *calls, uint32_t caller, uint32_t callee)
{
    struct frame_facts *facts = read_frame(calls, caller);
    if (facts->last_survey == calls->surveys && facts->last_callee == callee)
        return facts->last_verdict;
    const struct trace *trace = calls->trace;
    const struct frame *next = callee == NO_ID ? NULL : trace_frame(trace, callee);
    struct call call = {.goal = next ? read_frame(calls, callee)->own : NULL};
    facts = read_frame(calls, caller);
    struct tail_verdict verdict = {0};
    if (next && !frame_is_in_file(next)) {
        verdict.passed = facts->called ? facts_of(calls, facts->called)->selected : 0;
    } else if (may_hide_function(trace, trace_frame(trace, caller), callee)) {
        call.from = trace_module(trace, trace_frame(trace, caller)->module);
        call.to = next ? trace_module(trace, next->module) : NULL;
        verdict = judge_call(calls, facts->called, &call);
    }
    facts->last_survey = calls->surveys;
    facts->last_callee = callee;
    return facts->last_verdict = verdict;
}
