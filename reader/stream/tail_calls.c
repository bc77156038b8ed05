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

struct routine_facts {
    bool is_judged, is_allocator;
    pattern_set selected;
    pattern_set *by_exit; /* of the functions at each jump, inlined ones too; NULL until needed */
    uint32_t seen[2][2];  /* the last walk to come here, by the state of its struct way */
    uint32_t reached;     /* the last survey that found it behind a selected function */
};

struct frame_facts {
    bool is_read;
    struct routine *own, *called;
    bool has_verdict;
    uint32_t last_callee;
    struct tail_verdict last_verdict;
};

struct tail_calls {
    const struct trace *trace;
    struct symbols *symbols;
    struct routines *routines;
    char **patterns;
    GArray *by_routine, *by_frame;
    uint32_t walks;

    /* What a call through a pointer may lead to. */
    GPtrArray *entries; /* the selected routines that it may enter, and that have jumps */
    uint32_t surveyed_modules;
    bool reaches_allocator, reaches_anything;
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
        .routines = routines_new(trace, symbols_debug_folders(symbols)),
        .patterns = patterns,
        .by_routine = g_array_new(false, true, sizeof(struct routine_facts)),
        .by_frame = g_array_new(false, true, sizeof(struct frame_facts)),
        .entries = g_ptr_array_new(),
    };
    g_array_set_clear_func(calls->by_routine, clear_facts);
    return calls;
}

void tail_calls_free(struct tail_calls *calls)
{
    routines_free(calls->routines);
    g_array_unref(calls->by_routine);
    g_array_unref(calls->by_frame);
    g_ptr_array_unref(calls->entries);
    g_free(calls);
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

/* Stacks end before these, and what they jump to is their own affair. */
static bool is_allocator(const char *name)
{
    static const char *const names[] = {
        "malloc",         "calloc",   "realloc", "reallocarray", "free", "aligned_alloc",
        "posix_memalign", "memalign", "valloc",  "pvalloc",      "mmap", "mmap64",
        "mremap",         "mallocx",  "rallocx", NULL,
    };
    bool has_prefix = g_str_has_prefix(name, "je_") || g_str_has_prefix(name, "mi_") ||
                      g_str_has_prefix(name, "tc_");
    return g_strv_contains(names, has_prefix ? name + strlen("je_") : name) ||
           g_str_has_prefix(name, "operator new") || g_str_has_prefix(name, "operator delete");
}

/* The result holds until the next call. */
static struct routine_facts *facts_of(struct tail_calls *calls, const struct routine *routine)
{
    struct routine_facts *facts = array_slot(calls->by_routine, struct routine_facts, routine->id);
    if (facts->is_judged)
        return facts;
    facts->is_judged = true;
    FOR_EACH_POINTER (const char, name, routine->names) {
        facts->selected |= patterns_of_name(calls, name);
        facts->is_allocator |= is_allocator(name);
    }
    for (size_t i = 0; routine->module && calls->patterns[i]; i++) {
        uint64_t offset = offset_in_module(routine->module, calls->patterns[i]);
        if (offset >= routine->range.start && offset < routine->range.end)
            facts->selected |= pattern_bit(i);
    }
    return facts;
}

/* A distribution's code is asked for by its symbols, which spares reading its DWARF. */
static pattern_set patterns_of_exit(struct tail_calls *calls, struct routine *routine,
                                    unsigned index)
{
    if (!routine->module || module_is_installed(routine->module))
        return 0;
    struct routine_facts *facts = facts_of(calls, routine);
    if (facts->by_exit)
        return facts->by_exit[index];
    const GArray *exits = routine_exits(calls->routines, routine);
    facts->by_exit = g_new0(pattern_set, exits->len);
    for (unsigned i = 0; i < exits->len; i++) {
        const struct routine_exit *way = &g_array_index(exits, struct routine_exit, i);
        if (routines_are_one_function(routine, way->to))
            continue;
        g_autofree struct symbol *symbol = symbols_at(calls->symbols, routine->module, way->from);
        for (uint32_t place = 0; place < symbol->count; place++)
            facts->by_exit[i] |= patterns_of_name(calls, symbol->locations[place].function);
    }
    return facts->by_exit[index];
}

/* Much of libc ends in a jump through tables of its own, which are taken to stay within it. */
static bool keeps_to_itself(struct tail_calls *calls, const struct routine *routine)
{
    return module_is_installed(routine->module) && !facts_of(calls, routine)->selected;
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

static void consider_entry(struct tail_calls *calls, const struct module *module, uint64_t address,
                           GHashTable *starts)
{
    struct routine *routine = routine_at(calls->routines, module, address);
    if (!routine || facts_of(calls, routine)->is_allocator)
        return;
    /* Only DWARF knows Fortran's `solve_` as `solve`. */
    bool is_selected = facts_of(calls, routine)->selected;
    bool may_differ = routine->names->len && g_str_has_suffix(routine->names->pdata[0], "_");
    if ((is_selected || may_differ) && routine_exits(calls->routines, routine)->len &&
        (is_selected || patterns_of_exit(calls, routine, 0)))
        g_hash_table_add(starts, GSIZE_TO_POINTER(routine->range.start));
}

static void find_entries(struct tail_calls *calls, const struct module *module)
{
    const struct machine_code *code = routines_code(calls->routines, module);
    if (!code)
        return;
    const struct symbol_table *table = machine_code_symbols(code);
    g_autoptr(GHashTable) starts = g_hash_table_new(NULL, NULL);
    for (char **pattern = calls->patterns; *pattern; pattern++) {
        g_autofree char *word = telltale_word(*pattern);
        FOR_EACH (const struct range, range, symbol_table_ranges(table))
            if (strstr(symbol_table_symbol(table, range)->name, word))
                consider_entry(calls, module, range->start, starts);
        if (offset_in_module(module, *pattern))
            consider_entry(calls, module, offset_in_module(module, *pattern), starts);
    }
    GHashTableIter each;
    void *start;
    machine_code_keep_referenced(code, starts);
    for (g_hash_table_iter_init(&each, starts); g_hash_table_iter_next(&each, &start, NULL);)
        g_ptr_array_add(calls->entries,
                        routine_at(calls->routines, module, GPOINTER_TO_SIZE(start)));
}

static void survey(struct tail_calls *calls)
{
    if (calls->surveyed_modules == calls->trace->modules->len)
        return;
    while (calls->surveyed_modules < calls->trace->modules->len)
        find_entries(calls, trace_module(calls->trace, calls->surveyed_modules++));
    g_autoptr(GPtrArray) pending = g_ptr_array_copy(calls->entries, NULL, NULL);
    while (pending->len) {
        struct routine *routine = g_ptr_array_steal_index(pending, pending->len - 1);
        bool is_trusted = keeps_to_itself(calls, routine);
        FOR_EACH (const struct routine_exit, way, routine_exits(calls->routines, routine)) {
            calls->reaches_anything |= !way->to && !is_trusted;
            struct routine_facts *next = way->to ? facts_of(calls, way->to) : NULL;
            if (!next || next->reached == calls->surveyed_modules)
                continue;
            next->reached = calls->surveyed_modules;
            if (!next->is_allocator)
                g_ptr_array_add(pending, way->to);
            else if (!strstr(way->to->names->pdata[0], "free") &&
                     !strstr(way->to->names->pdata[0], "delete"))
                calls->reaches_allocator = true;
        }
    }
}

/* Whether a selected function that a pointer leads to can end in `goal`; NULL is the allocator. */
static bool pointer_may_pass(struct tail_calls *calls, const struct routine *goal)
{
    if (goal && goal->names->len && g_str_equal(goal->names->pdata[0], "main"))
        return false;
    survey(calls);
    return calls->reaches_anything ||
           (goal ? facts_of(calls, goal)->reached == calls->surveyed_modules
                 : calls->reaches_allocator);
}

/* Direct calls. */

struct way {
    struct routine *routine;
    pattern_set passed;
    bool is_past_goal; /* and so counts only if it is seen to come back */
};

/* How the ways from one routine end. Arrays are by whether a selected function was passed. */
struct endings {
    bool at_goal[2], unknown[2];
    pattern_set passed;
};

static struct endings walk(struct tail_calls *calls, struct routine *first,
                           const struct routine *goal)
{
    struct endings endings = {0};
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(struct way));
    g_array_append_vals(pending, &(struct way){.routine = first}, 1);
    calls->walks++;
    for (unsigned next = 0; next < pending->len; next++) {
        struct way way = g_array_index(pending, struct way, next);
        bool has_passed = way.passed != 0;
        struct routine_facts *facts = facts_of(calls, way.routine);
        if (facts->seen[has_passed][way.is_past_goal] == calls->walks)
            continue;
        facts->seen[has_passed][way.is_past_goal] = calls->walks;
        if (goal ? routines_are_one_function(way.routine, goal) : facts->is_allocator) {
            endings.at_goal[has_passed] = way.is_past_goal = true;
            endings.passed |= way.passed;
        }
        if (facts->is_allocator && !(goal && way.routine->imported))
            continue;
        way.passed |= facts->selected;
        bool is_trusted = way.is_past_goal || keeps_to_itself(calls, way.routine);
        const GArray *exits = routine_exits(calls->routines, way.routine);
        for (unsigned i = 0; i < exits->len; i++) {
            struct way further = way;
            further.routine = g_array_index(exits, struct routine_exit, i).to;
            further.passed |= patterns_of_exit(calls, way.routine, i);
            if (further.routine)
                g_array_append_val(pending, further);
            else
                endings.unknown[further.passed != 0] |= !is_trusted;
        }
    }
    return endings;
}

static struct tail_verdict judge_call(struct tail_calls *calls, struct routine *called,
                                      const struct routine *goal)
{
    if (!called)
        return (struct tail_verdict){.is_in_doubt = pointer_may_pass(calls, goal)};
    /* Nearly all calls are so. Only a circle of jumps could have led through another function. */
    if (called == goal) {
        survey(calls);
        if (facts_of(calls, goal)->reached != calls->surveyed_modules)
            return (struct tail_verdict){0};
    }
    const struct routine_facts *facts = facts_of(calls, called);
    if (facts->is_allocator)
        return (struct tail_verdict){0};
    pattern_set entered = facts->selected;
    struct endings endings = walk(calls, called, goal);
    if (entered || (endings.at_goal[true] && !endings.at_goal[false] && !endings.unknown[false]))
        return (struct tail_verdict){.passed = entered | endings.passed};
    bool is_unexplained = endings.unknown[false] || !endings.at_goal[false];
    return (struct tail_verdict){.is_in_doubt = endings.at_goal[true] || endings.unknown[true] ||
                                                (is_unexplained && pointer_may_pass(calls, goal))};
}

/* The result holds until the next call. */
static struct frame_facts *read_frame(struct tail_calls *calls, uint32_t id)
{
    struct frame_facts *facts = array_slot(calls->by_frame, struct frame_facts, id);
    const struct frame *frame = trace_frame(calls->trace, id);
    if (!facts->is_read && frame_is_in_file(frame)) {
        const struct module *module = trace_module(calls->trace, frame->module);
        facts->own = routine_at(calls->routines, module, frame_call_offset(frame));
        if (frame->kind == FRAME_RETURN)
            facts->called = routine_called_before(calls->routines, module, frame->offset);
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
    if (facts->has_verdict && facts->last_callee == callee)
        return facts->last_verdict;
    const struct routine *goal = callee == NO_ID ? NULL : read_frame(calls, callee)->own;
    facts = read_frame(calls, caller);
    struct tail_verdict verdict = {0};
    if (!goal && callee != NO_ID)
        verdict.passed = facts->called ? facts_of(calls, facts->called)->selected : 0;
    else if (may_hide_function(calls->trace, trace_frame(calls->trace, caller), callee))
        verdict = judge_call(calls, facts->called, goal);
    facts->has_verdict = true;
    facts->last_callee = callee;
    return facts->last_verdict = verdict;
}
