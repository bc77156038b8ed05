#include "reader/stream/filter.h"

#include <inttypes.h>
#include <string.h>

#include "reader/base/containers.h"
#include "reader/base/text.h"
#include "reader/stream/function_match.h"
#include "reader/stream/installed_code.h"
#include "reader/stream/tail_calls.h"
#include "reader/symbols/places.h"

/* On a frame or a stack. A stack has the highest verdict of its frames. */
enum verdict {
    NOT_JUDGED,
    REFUSED,
    /* Refused too, but the function may be there unseen. */
    DOUBT_IF_SCOPE, /* a doubt only once a pattern has turned out to name a class or namespace */
    DOUBT_BARE_NAME,
    DOUBT_NO_INLINED,
    DOUBT_TAIL_CALL,
    DOUBT_NO_CODE,
    DOUBT_UNNAMED,
    DOUBT_NO_UNWIND,
    DOUBT_CUT,
    DOUBT_NO_STACK,
    TAKEN,
};

/* The kernel cuts a thread's name to this length. */
enum { LONGEST_THREAD_NAME = 15 };

struct filter *filter_new(const struct filter_settings *settings, struct trace *trace,
                          struct symbols *symbols)
{
    struct filter *filter = g_new(struct filter, 1);
    *filter = (struct filter){
        .settings = *settings,
        .selects_blocks = settings->min_size || settings->max_size != UINT64_MAX ||
                          settings->functions || settings->heap || settings->address ||
                          settings->older_than_ns,
        .selects_times = settings->from.base != MOMENT_UNSET || settings->to.base != MOMENT_UNSET,
        .trace = trace,
        .symbols = symbols,
        .stack_verdicts = g_array_new(false, true, sizeof(uint8_t)),
        .path_verdicts = g_array_new(false, true, sizeof(uint8_t)),
        .unjudged_path = g_array_new(false, false, sizeof(uint32_t)),
        .frame_verdicts = g_array_new(false, true, sizeof(uint8_t)),
        .matched = g_hash_table_new(NULL, NULL),
    };
    return filter;
}

void filter_free(struct filter *filter)
{
    g_array_unref(filter->stack_verdicts);
    g_array_unref(filter->path_verdicts);
    g_array_unref(filter->unjudged_path);
    g_clear_pointer(&filter->tail_calls, tail_calls_free);
    g_array_unref(filter->frame_verdicts);
    g_hash_table_unref(filter->matched);
    g_clear_pointer(&filter->surveyed_threads, g_hash_table_unref);
    g_free(filter);
}

uint64_t filter_time(const struct filter *filter, struct moment moment, uint64_t start_ns,
                     uint64_t if_unset)
{
    if (moment.base == MOMENT_AFTER_START)
        return start_ns + MIN(moment.distance_ns, UINT64_MAX - start_ns);
    if (moment.base == MOMENT_BEFORE_END)
        return filter->end_ns - MIN(moment.distance_ns, filter->end_ns);
    return if_unset;
}

static bool is_number(const char *text, int32_t number)
{
    return g_ascii_string_to_signed(text, 10, number, number, NULL, NULL);
}

static bool is_name(const char *wanted)
{
    return wanted[strspn(wanted, "0123456789")];
}

static bool names_program(const char *wanted, const char *command, const char *executable)
{
    return g_str_equal(wanted, command) || g_str_equal(wanted, executable) ||
           g_str_equal(wanted, path_last_component(executable));
}

static bool process_matches(const struct process *process, const char *wanted)
{
    return is_number(wanted, process->pid) ||
           names_program(wanted, process->command, process->executable);
}

/* Whether the trace has a process with that pid up to its last image, so that it is no other's. */
static bool is_accounted_for(const struct trace *trace, const char *pid)
{
    for (uint32_t id = 0; id < trace->processes->len; id++) {
        const struct process *process = trace_process(trace, id);
        if (process->end != END_EXEC && is_number(pid, process->pid))
            return true;
    }
    return false;
}

static bool untraced_may_match(const struct trace *trace, const struct untraced_program *program,
                               const char *wanted)
{
    if (!is_name(wanted))
        return is_number(wanted, program->pid) ||
               ((!program->pid || !program->only_executable) && !is_accounted_for(trace, wanted));
    return !program->only_executable || !program->command ||
           names_program(wanted, path_last_component(program->command), program->only_executable);
}

bool filter_may_take_untraced(const struct filter *filter, const struct untraced_program *program)
{
    for (char **wanted = filter->settings.processes; wanted && *wanted; wanted++)
        if (untraced_may_match(filter->trace, program, *wanted))
            return true;
    return !filter->settings.processes;
}

bool filter_may_take_absent(const struct filter *filter)
{
    static const struct untraced_program any = {.pid = 0};
    return filter_may_take_untraced(filter, &any);
}

bool filter_takes_process(struct filter *filter, const struct process *process)
{
    bool taken = !filter->settings.processes;
    for (char **wanted = filter->settings.processes; wanted && *wanted; wanted++) {
        if (process_matches(process, *wanted)) {
            g_hash_table_add(filter->matched, *wanted);
            taken = true;
        }
    }
    return taken;
}

static bool thread_matches(struct filter *filter, const struct trace *trace,
                           const struct thread *thread)
{
    const char *name = trace_thread_name(trace, thread);
    bool matches = false;
    for (char **wanted = filter->settings.threads; *wanted; wanted++) {
        bool was_cut = strlen(name) == LONGEST_THREAD_NAME && g_str_has_prefix(*wanted, name);
        if (is_number(*wanted, thread->tid) || g_str_equal(*wanted, name) || was_cut) {
            g_hash_table_add(filter->matched, *wanted);
            matches = true;
        }
    }
    return matches;
}

bool filter_wants_survey(const struct filter *filter)
{
    for (char **wanted = filter->settings.threads; wanted && *wanted; wanted++)
        if (is_name(*wanted))
            return true;
    return false;
}

/* The same in two readings of a source, which ids need not be while it grows. */
static char *thread_key(const struct trace *trace, const struct thread *thread)
{
    const struct process *process = trace_process(trace, thread->process);
    return g_strdup_printf("%d %d %s", process->pid, thread->tid, process->executable);
}

void filter_take_survey(struct filter *filter, const struct trace *surveyed)
{
    filter->surveyed_threads = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t id = 0; id < surveyed->threads->len; id++) {
        const struct thread *thread = trace_thread(surveyed, id);
        if (thread_matches(filter, surveyed, thread))
            g_hash_table_add(filter->surveyed_threads, thread_key(surveyed, thread));
    }
}

bool filter_takes_thread(struct filter *filter, const struct thread *thread)
{
    if (!filter->surveyed_threads)
        return !filter->settings.threads || thread_matches(filter, filter->trace, thread);
    g_autofree char *key = thread_key(filter->trace, thread);
    return g_hash_table_contains(filter->surveyed_threads, key);
}

/* On a place whose name, as far as it is known, does not match. */
static enum verdict judge_omission(const struct place *place, const char *name, const char *wanted)
{
    switch (place->location.omission) {
    case OMITS_SIGNATURE:
        return function_may_match_with_signature(name, wanted) ? DOUBT_BARE_NAME : REFUSED;
    case OMITS_SCOPE:
        return function_own_name_matches(name, wanted) ? DOUBT_BARE_NAME : DOUBT_IF_SCOPE;
    case OMITS_INLINED:
        return DOUBT_NO_INLINED;
    default:
        return REFUSED;
    }
}

/* The loader inlines stand-ins with the allocator's names. Who asks for `malloc` does not mean
 * them. */
static bool is_loaders_stand_in(const struct place *place)
{
    static const char *const names[] = {"malloc", "calloc", "realloc", NULL};
    return place->module && module_is_loader(place->module) && place->location.function &&
           g_strv_contains(names, place->location.function);
}

static enum verdict judge_place(struct filter *filter, const struct place *place)
{
    if (place_is_marker(place))
        return place->frame->kind == FRAME_CUT ? DOUBT_CUT : DOUBT_NO_UNWIND;
    if (is_loaders_stand_in(place))
        return REFUSED;
    /* Nearly every stack passes through a stripped libc. A distribution's code is asked for by the
     * names that it exports; any other matches nothing, which filter_misses() reports. */
    bool lacks_name = (!place->location.function && !module_is_installed(place->module)) ||
                      place_hides_function(place);
    g_autofree char *name = place_function_name(place);
    enum verdict verdict = REFUSED;
    for (char **wanted = filter->settings.functions; *wanted; wanted++) {
        bool is_by_name = !strstr(*wanted, "+0x");
        if (function_matches(name, *wanted) ||
            function_matches_as_fortran(name, place->location.file, *wanted) ||
            place_function_holds(place, filter->symbols, *wanted)) {
            g_hash_table_add(filter->matched, *wanted);
            filter->matched_a_scope |= is_by_name && !function_own_name_matches(name, *wanted);
            verdict = TAKEN;
        } else if (is_by_name) {
            enum verdict doubt = lacks_name ? DOUBT_UNNAMED : judge_omission(place, name, *wanted);
            verdict = MAX(verdict, doubt);
        }
    }
    return verdict;
}

static enum verdict judge_frame(struct filter *filter, uint32_t frame)
{
    uint8_t *verdict = array_slot(filter->frame_verdicts, uint8_t, frame);
    if (*verdict != NOT_JUDGED)
        return *verdict;
    struct place_walk walk = places_of_frame(filter->trace, filter->symbols, frame);
    for (struct place place; next_place(&walk, &place);) {
        enum verdict on_place = judge_place(filter, &place);
        *verdict = MAX(*verdict, on_place);
    }
    return *verdict;
}

/* The loader's entry, which runs the libraries' constructors, has no unwind data and no caller. */
static bool is_entry_of_loader(const struct trace *trace, struct stack_node node)
{
    uint32_t module = trace_frame(trace, node.frame)->module;
    return node.caller != NO_STACK && module != NO_ID &&
           trace_frame(trace, trace_stack(trace, node.caller).frame)->kind == FRAME_NO_UNWIND &&
           module_is_loader(trace_module(trace, module));
}

/* On what ran between two frames, or without a callee between a frame and the allocator. */
static enum verdict judge_call(struct filter *filter, uint32_t caller, uint32_t callee)
{
    char **functions = filter->settings.functions;
    struct tail_verdict verdict = tail_calls_judge(filter->tail_calls, caller, callee);
    if (!verdict.passed && verdict.may_pass_unnamed)
        return DOUBT_UNNAMED;
    if (!verdict.passed)
        return verdict.is_in_doubt ? DOUBT_TAIL_CALL : REFUSED;
    for (size_t i = 0; functions[i]; i++)
        if (verdict.passed & pattern_bit(i))
            g_hash_table_add(filter->matched, functions[i]);
    return TAKEN;
}

static uint32_t caller_of(const struct trace *trace, uint32_t stack)
{
    struct stack_node node = trace_stack(trace, stack);
    return is_entry_of_loader(trace, node) ? NO_STACK : node.caller;
}

/* On a stack's frames and the calls between them. It goes on past a match, since a callee may be
 * all that another of the functions matches. */
static enum verdict judge_path(struct filter *filter, uint32_t stack)
{
    const struct trace *trace = filter->trace;
    /* A caller's id is smaller than its callee's, so this has room for all of them. */
    uint8_t *known = (uint8_t *)array_with_index(filter->path_verdicts, stack)->data;
    known[NO_STACK] = REFUSED;
    GArray *path = g_array_set_size(filter->unjudged_path, 0);
    for (; known[stack] == NOT_JUDGED; stack = caller_of(trace, stack))
        g_array_append_val(path, stack);
    for (unsigned i = path->len; i-- > 0;) {
        uint32_t caller = stack;
        stack = g_array_index(path, uint32_t, i);
        uint32_t frame = trace_stack(trace, stack).frame;
        enum verdict on_frame = judge_frame(filter, frame);
        enum verdict on_call = caller == NO_STACK
                                   ? REFUSED
                                   : judge_call(filter, trace_stack(trace, caller).frame, frame);
        enum verdict highest = MAX(on_frame, on_call);
        known[stack] = MAX(known[caller], highest);
    }
    return known[stack];
}

static enum verdict judge_stack(struct filter *filter, uint32_t stack)
{
    if (stack == NO_STACK)
        return DOUBT_NO_STACK;
    if (!filter->tail_calls)
        filter->tail_calls =
            tail_calls_new(filter->trace, filter->symbols, filter->settings.functions);
    if (tail_calls_survey(filter->tail_calls)) {
        g_array_set_size(filter->stack_verdicts, 0);
        g_array_set_size(filter->path_verdicts, 0);
    }
    uint8_t *verdict = array_slot(filter->stack_verdicts, uint8_t, stack);
    if (*verdict == NOT_JUDGED) {
        enum verdict on_path = judge_path(filter, stack);
        enum verdict on_call = judge_call(filter, trace_stack(filter->trace, stack).frame, NO_ID);
        *verdict = MAX(on_path, on_call);
    }
    return *verdict;
}

bool filter_takes_stack(struct filter *filter, uint32_t stack, bool has_wanted_size)
{
    /* For any size, so that its names count as matched. */
    enum verdict verdict = judge_stack(filter, stack);
    if (!has_wanted_size)
        return false;
    if (verdict != TAKEN)
        filter->gravest_refusal = MAX(filter->gravest_refusal, verdict);
    return verdict == TAKEN;
}

const char *filter_doubt(const struct filter *filter)
{
    static const char *const doubts[TAKEN] = {
        [DOUBT_BARE_NAME] = ("--function cannot judge inlined functions whose class or parameters "
                             "are unknown; give a bare name, or build with -g"),
        [DOUBT_NO_INLINED] =
            "--function cannot judge inlined functions without the .dwo files or the binary",
        [DOUBT_TAIL_CALL] = "--function cannot judge a tail call; try -fno-optimize-sibling-calls",
        [DOUBT_NO_CODE] =
            "--function cannot judge a binary that is gone or changed; try --debug-dir",
        [DOUBT_UNNAMED] = "--function cannot judge frames that have no symbols",
        [DOUBT_NO_UNWIND] = "--function cannot judge stacks that could not be unwound to their end",
        [DOUBT_CUT] = "--function cannot judge stacks that were cut; raise LIBTRACE_DEPTH",
        [DOUBT_NO_STACK] = "--function cannot judge blocks that have no stack; trace in full mode",
    };
    bool lacks_code =
        filter->gravest_refusal && filter->tail_calls && tail_calls_lack_code(filter->tail_calls);
    enum verdict gravest = filter->gravest_refusal == DOUBT_IF_SCOPE && filter->matched_a_scope
                               ? DOUBT_BARE_NAME
                               : filter->gravest_refusal;
    return doubts[MAX(gravest, lacks_code ? DOUBT_NO_CODE : NOT_JUDGED)];
}

bool filter_thins_calls(const struct filter *filter)
{
    return filter->selects_blocks || filter->selects_times || filter->settings.threads;
}

static void add_misses(const struct filter *filter, GPtrArray *misses, char **wanted,
                       const char *what, const char *advice)
{
    for (; wanted && *wanted; wanted++)
        if (!g_hash_table_contains(filter->matched, *wanted))
            g_ptr_array_add(misses, g_strdup_printf("no %s matches '%s'%s", what, *wanted, advice));
}

GPtrArray *filter_misses(const struct filter *filter)
{
    const struct filter_settings *settings = &filter->settings;
    GPtrArray *misses = g_ptr_array_new_with_free_func(g_free);
    /* Each filter sees only what those before it took, so only the first to miss is at fault. */
    add_misses(filter, misses, settings->processes, "process", "");
    if (!misses->len)
        add_misses(filter, misses, settings->threads, "thread", "");
    if (!misses->len && !filter->found_heap)
        add_misses(filter, misses, (char *[]){settings->heap, NULL}, "named heap",
                   "; 'stats' lists them");
    if (!misses->len && settings->address && !filter->found_address)
        g_ptr_array_add(misses, g_strdup_printf("no block or mapping was seen at %#" PRIx64,
                                                settings->address));
    if (!misses->len)
        add_misses(filter, misses, settings->functions, "function in an allocation's stack",
                   "; for part of a name, put * around it");
    return misses;
}

void filter_note_misses(const struct filter *filter)
{
    g_autoptr(GPtrArray) misses = filter_misses(filter);
    for (unsigned i = 0; i < misses->len; i++)
        trace_note(filter->trace, "%s", (char *)misses->pdata[i]);
    if (filter_doubt(filter))
        trace_note(filter->trace, "blocks may be missing: %s", filter_doubt(filter));
}
