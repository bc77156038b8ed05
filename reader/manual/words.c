#include "reader/manual/words.h"

#include "reader/analyses/metrics/metric.h"
#include "reader/commands/general_options.h"
#include "reader/commands/input_program.h"
#include "reader/exports/export.h"

static const struct {
    const char *name;
    enum word_kind kind;
} value_kinds[] = {
    {"FILE", WORD_FILE},  {"OUT", WORD_FILE},      {"PATH", WORD_FILE},
    {"DIR", WORD_FOLDER}, {"FOLDER", WORD_FOLDER}, {"PID", WORD_PID},
};

static struct word any(enum word_kind kind)
{
    return (struct word){kind, g_strdup("")};
}

static struct word one_of(const char *const *choices)
{
    return (struct word){WORD_CHOICE, g_strjoinv(" ", (char **)choices)};
}

static struct word any_metric(void)
{
    GString *names = g_string_new(NULL);
    for (const struct metric *const *metric = all_metrics; *metric; metric++)
        g_string_append_printf(names, "%s ", (*metric)->name);
    return (struct word){WORD_CHOICE, g_strchomp(g_string_free(names, false))};
}

static struct word any_format(void)
{
    GString *names = g_string_new(NULL);
    for (const struct export_format *const *format = export_formats; *format; format++)
        g_string_append_printf(names, "%s ", (*format)->name);
    return (struct word){WORD_CHOICE, g_strchomp(g_string_free(names, false))};
}

struct word value_of_option(const struct option_spec *option)
{
    if (option->choices)
        return one_of(option->choices);
    if (g_str_equal(option->value_name, "METRIC"))
        return any_metric();
    if (g_str_equal(option->value_name, "FORMAT"))
        return any_format();
    for (size_t i = 0; i < G_N_ELEMENTS(value_kinds); i++)
        if (g_str_equal(option->value_name, value_kinds[i].name))
            return any(value_kinds[i].kind);
    return any(WORD_FREE);
}

struct word operand_of_command(const struct command *command)
{
    if (command->operand_starts_program)
        return any(WORD_PROGRAM);
    if (strstr(command->usage, "MODE"))
        return one_of(mode_names);
    return any(strstr(command->usage, "FOLDER") ? WORD_FOLDER : WORD_FILE);
}

static void add_group(GPtrArray *options, const struct option_group *group)
{
    for (const struct option_spec *option = group->options; option->name; option++)
        g_ptr_array_add(options, (void *)option);
}

GPtrArray *options_of_command(const struct command *command)
{
    GPtrArray *options = g_ptr_array_new();
    for (size_t i = 0; command && i < MOST_OPTION_GROUPS && command->groups[i]; i++)
        add_group(options, command->groups[i]);
    add_group(options, command ? &help_option : &general_options);
    return options;
}
