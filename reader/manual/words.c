#include "reader/manual/words.h"

#include "reader/commands/analysis_options.h"
#include "reader/commands/export_options.h"
#include "reader/commands/general_options.h"
#include "reader/commands/input_program.h"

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

static struct word one_of_taken(char **choices)
{
    g_auto(GStrv) taken = choices;
    return one_of((const char *const *)taken);
}

struct word value_of_option(const struct option_spec *option)
{
    if (option->choices)
        return one_of(option->choices);
    if (g_str_equal(option->value_name, "METRIC"))
        return one_of_taken(metric_names());
    if (g_str_equal(option->value_name, "FORMAT"))
        return one_of_taken(format_names());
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
