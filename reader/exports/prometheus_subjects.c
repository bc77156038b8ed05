#include "reader/exports/prometheus_subjects.h"

#include <inttypes.h>

#include "reader/base/containers.h"
#include "reader/base/units.h"
#include "reader/exports/monitoring.h"

#define ENDED_PROGRAMS_STAY_NS (300 * SECOND_NS)

char *prometheus_label(const char *name, const char *raw)
{
    g_autoptr(GString) value = g_string_new(raw);
    g_string_replace(value, "\\", "\\\\", 0);
    g_string_replace(value, "\"", "\\\"", 0);
    g_string_replace(value, "\n", "\\n", 0);
    g_autofree char *valid = g_utf8_make_valid(value->str, -1);
    return g_strdup_printf("%s=\"%s\"", name, valid);
}

static void free_subject(void *data)
{
    struct subject *subject = data;
    g_free(subject->labels);
    g_ptr_array_unref(subject->members);
    g_free(subject);
}

/* Takes over `labels`. */
static struct subject *add_subject(GPtrArray *subjects, char *labels)
{
    struct subject *subject = g_new(struct subject, 1);
    subject->labels = labels;
    subject->members = g_ptr_array_new();
    g_ptr_array_add(subjects, subject);
    return subject;
}

/* By label and not by command, since two commands that are not UTF-8 may be mended alike. */
static GPtrArray *group_by_program(const struct stats *stats)
{
    GPtrArray *programs = g_ptr_array_new_with_free_func(free_subject);
    g_autoptr(GHashTable) by_labels = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (struct process_stats, entry, stats->processes) {
        g_autofree char *labels = prometheus_label("command", entry->process->command);
        struct subject *program = g_hash_table_lookup(by_labels, labels);
        if (!program) {
            program = add_subject(programs, g_steal_pointer(&labels));
            g_hash_table_insert(by_labels, program->labels, program);
        }
        g_ptr_array_add(program->members, entry);
    }
    return programs;
}

/* One that runs, if any does. */
static const struct process *last_to_end(const struct subject *program)
{
    const struct process *last = NULL;
    for (unsigned i = 0; i < program->members->len && (!last || last->end != END_RUNNING); i++) {
        const struct process_stats *entry = program->members->pdata[i];
        g_assert(entry->process);
        if (!last || process_lasted_until(entry->process, last->end_ns))
            last = entry->process;
    }
    return last;
}

/* Those that run, and `last`; or all, if that is NULL. */
static void add_processes(GPtrArray *processes, const struct subject *program,
                          const struct process *last, const unsigned *images)
{
    FOR_EACH_POINTER (struct process_stats, entry, program->members) {
        const struct process *process = entry->process;
        if (process_is_sum(process) ||
            (last && process->id != last->id && process->end != END_RUNNING))
            continue;
        char *labels = g_strdup_printf("%s,pid=\"%" PRId32 "\",image=\"%u\"", program->labels,
                                       process->pid, images[process->id]);
        g_ptr_array_add(add_subject(processes, labels)->members, entry);
    }
}

struct subjects subjects_of(const struct stats *stats, bool at_present)
{
    struct subjects subjects = {group_by_program(stats),
                                g_ptr_array_new_with_free_func(free_subject)};
    g_autofree unsigned *images = number_images(stats->trace);
    uint64_t since_ns = stats->times.to_ns - MIN(stats->times.to_ns, ENDED_PROGRAMS_STAY_NS);
    for (unsigned i = subjects.programs->len; i--;) {
        const struct subject *program = subjects.programs->pdata[i];
        const struct process *last = at_present ? last_to_end(program) : NULL;
        if (last && !process_lasted_until(last, since_ns))
            g_ptr_array_remove_index_fast(subjects.programs, i);
        else
            add_processes(subjects.processes, program, last, images);
    }
    return subjects;
}

void subjects_clear(struct subjects *subjects)
{
    g_ptr_array_unref(subjects->programs);
    g_ptr_array_unref(subjects->processes);
}
