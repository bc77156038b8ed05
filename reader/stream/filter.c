#include "reader/stream/filter.h"

#include <string.h>

#include "reader/base/text.h"
#include "reader/stream/function_match.h"
#include "reader/symbols/places.h"

enum verdict { UNDECIDED, TAKEN, REFUSED };

/* The kernel cuts a thread's name to this length. */
enum { LONGEST_THREAD_NAME = 15 };

struct filter *filter_new(const struct filter_settings *settings, struct trace *trace,
                          struct symbols *symbols)
{
    struct filter *filter = g_new(struct filter, 1);
    *filter = (struct filter){
        .settings = *settings,
        .selects_blocks = settings->min_size || settings->max_size != UINT64_MAX ||
                          settings->functions || settings->heap,
        .selects_times = settings->from.base != MOMENT_UNSET || settings->to.base != MOMENT_UNSET,
        .trace = trace,
        .symbols = symbols,
        .stack_verdicts = g_byte_array_new(),
        .frame_verdicts = g_byte_array_new(),
    };
    return filter;
}

void filter_free(struct filter *filter)
{
    g_byte_array_unref(filter->stack_verdicts);
    g_byte_array_unref(filter->frame_verdicts);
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

static bool process_matches(const struct process *process, const char *wanted)
{
    return is_number(wanted, process->pid) || g_str_equal(wanted, process->command) ||
           g_str_equal(wanted, process->executable) ||
           g_str_equal(wanted, path_last_component(process->executable));
}

bool filter_takes_process(struct filter *filter, const struct process *process)
{
    char **wanted = filter->settings.processes;
    while (wanted && *wanted && !process_matches(process, *wanted))
        wanted++;
    bool taken = !wanted || *wanted;
    filter->found_process |= taken;
    return taken;
}

static bool thread_matches(const struct trace *trace, const struct thread *thread,
                           char *const *wanted)
{
    const char *name = trace_thread_name(trace, thread);
    for (; *wanted; wanted++) {
        bool was_cut = strlen(name) == LONGEST_THREAD_NAME && g_str_has_prefix(*wanted, name);
        if (is_number(*wanted, thread->tid) || g_str_equal(*wanted, name) || was_cut)
            return true;
    }
    return false;
}

bool filter_wants_survey(const struct filter *filter)
{
    for (char **wanted = filter->settings.threads; wanted && *wanted; wanted++)
        if ((*wanted)[strspn(*wanted, "0123456789")])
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
        if (thread_matches(surveyed, thread, filter->settings.threads))
            g_hash_table_add(filter->surveyed_threads, thread_key(surveyed, thread));
    }
}

bool filter_takes_thread(struct filter *filter, const struct thread *thread)
{
    bool taken = true;
    if (filter->surveyed_threads) {
        g_autofree char *key = thread_key(filter->trace, thread);
        taken = g_hash_table_contains(filter->surveyed_threads, key);
    } else if (filter->settings.threads) {
        taken = thread_matches(filter->trace, thread, filter->settings.threads);
    }
    filter->found_thread |= taken;
    return taken;
}

static uint8_t *verdict_on(GByteArray *verdicts, uint32_t id)
{
    static const uint8_t undecided = UNDECIDED;
    while (verdicts->len <= id)
        g_byte_array_append(verdicts, &undecided, 1);
    return &verdicts->data[id];
}

static bool frame_matches(const struct filter *filter, uint32_t frame)
{
    struct place_walk walk = places_of_frame(filter->trace, filter->symbols, frame);
    for (struct place place; next_place(&walk, &place);) {
        g_autofree char *name = place_function_name(&place);
        for (char **wanted = filter->settings.functions; *wanted; wanted++)
            if (!place_is_marker(&place) && function_matches(name, *wanted))
                return true;
    }
    return false;
}

static bool takes_frame(struct filter *filter, uint32_t frame)
{
    uint8_t *verdict = verdict_on(filter->frame_verdicts, frame);
    if (*verdict == UNDECIDED)
        *verdict = frame_matches(filter, frame) ? TAKEN : REFUSED;
    return *verdict == TAKEN;
}

static bool takes_stack(struct filter *filter, uint32_t stack)
{
    uint8_t *verdict = verdict_on(filter->stack_verdicts, stack);
    while (*verdict == UNDECIDED) {
        struct stack_node node = trace_stack(filter->trace, stack);
        if (stack == NO_STACK)
            *verdict = REFUSED;
        else if (takes_frame(filter, node.frame))
            *verdict = TAKEN;
        else
            *verdict = filter->stack_verdicts->data[node.caller];
        stack = node.caller;
    }
    filter->found_function |= *verdict == TAKEN;
    return *verdict == TAKEN;
}

bool filter_takes_block(struct filter *filter, uint64_t size, uint32_t stack)
{
    const struct filter_settings *settings = &filter->settings;
    return (!settings->functions || takes_stack(filter, stack)) && size >= settings->min_size &&
           size <= settings->max_size;
}

bool filter_thins_calls(const struct filter *filter)
{
    return filter->selects_blocks || filter->selects_times || filter->settings.threads;
}

static void note_miss(const struct filter *filter, char **wanted, const char *what,
                      const char *advice)
{
    g_autofree char *all = g_strjoinv("' or '", wanted);
    trace_note(filter->trace, "no %s matches '%s'%s", what, all, advice);
}

void filter_note_misses(const struct filter *filter)
{
    const struct filter_settings *settings = &filter->settings;
    if (settings->processes && !filter->found_process)
        note_miss(filter, settings->processes, "process", "");
    else if (settings->threads && !filter->found_thread)
        note_miss(filter, settings->threads, "thread", "");
    else if (settings->heap && !filter->found_heap)
        note_miss(filter, (char *[]){settings->heap, NULL}, "named heap", "; 'stats' lists them");
    else if (settings->functions && !filter->found_function)
        note_miss(filter, settings->functions, "function in an allocation's stack",
                  "; for part of a name, put * around it");
}
