#include "reader/commands/help.h"

#include "reader/commands/general_options.h"

enum { COMMAND_COLUMN = 12, OPTION_COLUMN = 26 };

static void plain_heading(struct output *out, const char *title)
{
    output_char(out, '\n');
    output_styled(out, STYLE_STRONG, title);
    output_text(out, ":\n");
}

static void plain_definition(struct output *out, const char *term, size_t column,
                             const char *meaning)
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

static void plain_paragraph(struct output *out, const char *text)
{
    output_char(out, '\n');
    output_wrapped(out, text, 0);
}

static void plain_example(struct output *out, const struct example *example)
{
    output_text(out, "  ");
    output_styled(out, STYLE_CODE, example->line);
    output_text(out, "\n      ");
    output_wrapped(out, example->purpose, 6);
}

static struct help_markup markup = {plain_heading, plain_definition, plain_paragraph,
                                    plain_example};

void set_help_markup(const struct help_markup *other)
{
    markup = *other;
}

void print_help_heading(struct output *out, const char *title)
{
    markup.heading(out, title);
}

void print_definition(struct output *out, const char *term, size_t column, const char *meaning)
{
    markup.definition(out, term, column, meaning);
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
    for (size_t i = 0; option->value_name && option->choices && option->choices[i]; i++)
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
    for (size_t i = 0; i < MOST_EXAMPLES && examples[i].line; i++)
        markup.example(out, &examples[i]);
}

void print_overview_body(struct output *out)
{
    static const struct example examples[MOST_EXAMPLES] = {
        {"tracereader stats -- ./prog", "Run a program, and see where its memory went."},
        {"LD_PRELOAD=$(tracereader --libpath) ./prog; tracereader stats",
         "The same in two steps: with no source, the newest trace is read."},
        {"tracereader record -o prog.trace -- ./prog", "Keep a trace to read later or elsewhere."},
    };
    markup.paragraph(out, "Shows how programs use memory, from what libtrace.so records.");
    print_help_heading(out, "Commands");
    for (const struct command *const *command = all_commands; *command; command++)
        print_definition(out, (*command)->name, COMMAND_COLUMN, (*command)->summary);
    print_group(out, &general_options);
    print_examples(out, examples);
}

void print_overview(struct output *out)
{
    output_text(out, "Usage: tracereader " GENERAL_USAGE "\n");
    print_overview_body(out);
    output_text(out, "\n'tracereader COMMAND --help' describes a command.\n");
}

void print_command_body(struct output *out, const struct command *command)
{
    g_auto(GStrv) paragraphs = g_strsplit(command->description, "\n", 0);
    for (char **paragraph = paragraphs; *paragraph; paragraph++)
        markup.paragraph(out, *paragraph);
    if (command->print_more_help)
        command->print_more_help(out);
    for (size_t i = 0; i < MOST_OPTION_GROUPS && command->groups[i]; i++)
        print_group(out, command->groups[i]);
    print_examples(out, command->examples);
}

void print_command_help(struct output *out, const struct command *command)
{
    output_printf(out, "Usage: tracereader %s [OPTION...] %s\n", command->name, command->usage);
    print_command_body(out, command);
}
