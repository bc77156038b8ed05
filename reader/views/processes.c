#include "reader/views/processes.h"

#include "reader/base/text.h"
#include "reader/symbols/places.h"

void json_process_start(struct json *json, const struct process *process)
{
    static const char *const origins[ORIGIN_COUNT] = {
        [ORIGIN_START] = "start", [ORIGIN_FORK] = "fork", [ORIGIN_EXEC] = "exec"};
    json_signed(json, "ppid", process->ppid);
    json_string(json, "command", process->command);
    json_string(json, "executable", process->executable);
    json_strings(json, "argv", process->argv);
    json_string(json, "origin", origins[process->origin]);
    json_bool(json, "joined", process->joined);
    json_string(json, "mode", trace_mode_name(process->start_mode));
}

void json_process_end(struct json *json, const struct process *process)
{
    uint64_t number = (uint64_t)process->exit_status;
    json_string(json, "end", process_end_name(process->end));
    json_unsigned_or_null(json, "exit_status",
                          process->end == END_EXIT && process->exit_status >= 0, number);
    json_unsigned_or_null(json, "signal", process->end == END_SIGNAL, number);
}

void print_process_end(struct output *out, const struct process *process)
{
    if (process->end == END_RUNNING)
        output_text(out, "still running");
    else if (process->end == END_EXIT && process->exit_status >= 0)
        output_printf(out, "exited with status %d", process->exit_status);
    else if (process->end == END_EXIT)
        output_text(out, "exited");
    else if (process->end == END_SIGNAL)
        output_printf(out, "killed by signal %d (%s)", process->exit_status,
                      g_strsignal(process->exit_status));
    else if (process->end == END_EXEC)
        output_text(out, "replaced by exec");
    else if (process->end == END_DETACHED)
        output_text(out, "detached");
    else if (process->damaged)
        output_text(out, "its trace breaks off");
    else
        output_text(out, "ended abruptly");
}

static char *const *arguments_of(const struct process *process)
{
    return process->argv[0] ? process->argv + 1 : process->argv;
}

/* A fork has its parent's arguments, so it is not another run. */
static bool is_other_run(const struct process *other, const struct process *process)
{
    return other != process && other->origin != ORIGIN_FORK &&
           g_str_equal(other->command, process->command);
}

static bool is_in_every_run(const struct trace *trace, const struct process *process,
                            const char *argument)
{
    for (uint32_t id = 0; id < trace->processes->len; id++) {
        const struct process *other = trace_process(trace, id);
        if (is_other_run(other, process) &&
            !g_strv_contains((const char *const *)arguments_of(other), argument))
            return false;
    }
    return true;
}

/* From least to most telling. */
enum worth { REPEATED, SHARED_OPTION, TEMPORARY, SHARED_OPERAND, OWN_OPTION, OWN_OPERAND };

static enum worth worth_of(const struct trace *trace, const struct process *process, size_t index)
{
    char *const *arguments = arguments_of(process);
    const char *argument = arguments[index];
    for (size_t i = 0; i < index; i++)
        if (g_str_equal(arguments[i], argument))
            return REPEATED;
    /* A compiler driver's scratch files differ in every run, and mean nothing. */
    if (g_pattern_match_simple("*/cc??????.*", argument))
        return TEMPORARY;
    if (is_in_every_run(trace, process, argument))
        return *argument == '-' ? SHARED_OPTION : SHARED_OPERAND;
    return *argument == '-' ? OWN_OPTION : OWN_OPERAND;
}

/* The command and the arguments of at least `least` worth, with "..." for the others. */
static char *label_from(const struct process *process, const GArray *worths, enum worth least,
                        bool whole_paths)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    g_ptr_array_add(words, (char *)process->command);
    for (size_t i = 0; i < worths->len; i++) {
        const char *argument = arguments_of(process)[i];
        /* One with blanks is more likely a script than a path. */
        if (!whole_paths && !strpbrk(argument, " \t\n") && *path_last_component(argument))
            argument = path_last_component(argument);
        if (g_array_index(worths, enum worth, i) >= least)
            g_ptr_array_add(words, (char *)argument);
        else if (!i || g_array_index(worths, enum worth, i - 1) >= least)
            g_ptr_array_add(words, "...");
    }
    g_ptr_array_add(words, NULL);
    return text_command_line((char **)words->pdata);
}

char *process_label(const struct trace *trace, const struct process *process, size_t columns)
{
    enum { MOST_ARGUMENTS = 1000 };
    g_autoptr(GArray) worths = g_array_new(false, false, sizeof(enum worth));
    enum worth best = REPEATED;
    for (size_t i = 0; i < MOST_ARGUMENTS && arguments_of(process)[i]; i++) {
        enum worth worth = worth_of(trace, process, i);
        g_array_append_val(worths, worth);
        best = MAX(best, worth);
    }
    for (enum worth least = REPEATED; least <= best; least++) {
        g_autofree char *label = label_from(process, worths, least, true);
        if (text_width(label) <= columns)
            return g_steal_pointer(&label);
    }
    g_autofree char *shortest = label_from(process, worths, best, false);
    return text_cut_end(shortest, columns);
}

char *thread_start_routine(const struct trace *trace, struct symbols *symbols,
                           const struct thread *thread)
{
    if (thread->start_routine == NO_ID)
        return NULL;
    struct place_walk walk = places_of_frame(trace, symbols, thread->start_routine);
    struct place outermost;
    while (next_place(&walk, &outermost) && outermost.inlined)
        continue;
    return place_function_name(&outermost);
}

char *thread_label(const struct trace *trace, struct symbols *symbols, const struct thread *thread,
                   size_t columns)
{
    g_autofree char *routine = thread_start_routine(trace, symbols, thread);
    g_autoptr(GString) words = g_string_new(NULL);
    const char *name = trace_thread_name(trace, thread);
    g_string_printf(words, "%d%s%s", thread->tid, *name ? " " : "", name);
    if (routine)
        g_string_append_printf(words, ", running %s", routine);
    else if (thread->tid == trace_process(trace, thread->process)->pid)
        g_string_append(words, ", the main thread");

    g_autofree char *safe = text_safe(words->str);
    return text_cut_end(safe, columns);
}
