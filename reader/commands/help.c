#include "reader/commands/help.h"

enum { COMMAND_COLUMN = 12, OPTION_COLUMN = 26 };

void print_help_heading(struct output *out, const char *title)
{
    output_char(out, '\n');
    output_styled(out, STYLE_STRONG, title);
    output_text(out, ":\n");
}

void print_definition(struct output *out, const char *term, size_t column, const char *meaning)
{
    output_printf(out, "  %s", term);
    size_t used = strlen(term) + 2;
    if (used + 2 > column) {
        output_char(out, '\n');
        used = 0;
    }
    output_spaces(out, column - used);
    output_wrapped(out, meaning, column);
}

static void print_option(struct output *out, const struct option_spec *option)
{
    g_autoptr(GString) term = g_string_new("    ");
    if (option->letter)
        g_string_printf(term, "-%c, ", option->letter);
    g_string_append_printf(term, "--%s", option->name);
    if (option->value_name)
        g_string_append_printf(term, " %s", option->value_name);

    g_autoptr(GString) meaning = g_string_new(option->help);
    for (size_t i = 0; option->choices && option->choices[i]; i++)
        g_string_append_printf(meaning, "%s %s", i ? "," : ":", option->choices[i]);
    print_definition(out, term->str, OPTION_COLUMN, meaning->str);
}

static void print_group(struct output *out, const struct option_group *group)
{
    print_help_heading(out, group->title);
    for (const struct option_spec *option = group->options; option->name; option++)
        print_option(out, option);
}

static void print_examples(struct output *out, const struct example examples[MOST_EXAMPLES])
{
    if (examples[0].line)
        print_help_heading(out, "Examples");
    for (size_t i = 0; i < MOST_EXAMPLES && examples[i].line; i++) {
        output_text(out, "  ");
        output_styled(out, STYLE_CODE, examples[i].line);
        output_text(out, "\n      ");
        output_wrapped(out, examples[i].purpose, 6);
    }
}

void print_overview(struct output *out, const struct option_group *program_options)
{
    static const struct example examples[MOST_EXAMPLES] = {
        {"tracereader stats -- ./prog", "Run a program, and see where its memory went."},
        {"LD_PRELOAD=$(tracereader --libpath) ./prog; tracereader stats",
         "The same in two steps: with no source, the newest trace is read."},
        {"tracereader record -o prog.trace -- ./prog", "Keep a trace to read later or elsewhere."},
    };
    output_text(out, "Usage: tracereader COMMAND [OPTION...] [PATH... | -p PID | -- PROGRAM ARG...]"
                     "\n\nShows how programs use memory, from what libtrace.so records.\n");
    print_help_heading(out, "Commands");
    for (const struct command *const *command = all_commands; *command; command++)
        print_definition(out, (*command)->name, COMMAND_COLUMN, (*command)->summary);
    print_group(out, program_options);
    print_examples(out, examples);
    output_text(out, "\n'tracereader COMMAND --help' describes a command.\n");
}

void print_command_help(struct output *out, const struct command *command)
{
    output_printf(out, "Usage: tracereader %s [OPTION...] %s\n", command->name, command->usage);
    g_auto(GStrv) paragraphs = g_strsplit(command->description, "\n", 0);
    for (char **paragraph = paragraphs; *paragraph; paragraph++) {
        output_char(out, '\n');
        output_wrapped(out, *paragraph, 0);
    }
    if (command->print_more_help)
        command->print_more_help(out);
    for (size_t i = 0; i < MOST_OPTION_GROUPS && command->groups[i]; i++)
        print_group(out, command->groups[i]);
    print_examples(out, command->examples);
}
