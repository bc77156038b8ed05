#include "reader/base/containers.h"
#include "reader/manual/manual.h"
#include "reader/manual/words.h"

static void print_quoted(struct output *out, const char *text)
{
    g_autofree char *quoted = g_shell_quote(text);
    output_printf(out, "            %s\n", quoted);
}

static void append_escaped(GString *spec, const char *text)
{
    for (; *text; text++) {
        if (strchr("\\[]:", *text))
            g_string_append_c(spec, '\\');
        g_string_append_c(spec, *text);
    }
}

/* ":MESSAGE:ACTION", as _arguments takes it. */
static void append_word(GString *spec, const char *message, struct word word)
{
    static const char *const actions[] = {
        [WORD_FREE] = " ",    [WORD_FILE] = "_files",     [WORD_FOLDER] = "_files -/",
        [WORD_PID] = "_pids", [WORD_PROGRAM] = "_normal",
    };
    g_string_append_c(spec, ':');
    append_escaped(spec, message);
    if (word.kind == WORD_CHOICE)
        g_string_append_printf(spec, ":(%s)", word.choices);
    else
        g_string_append_printf(spec, ":%s", actions[word.kind]);
    g_free(word.choices);
}

static void print_option(struct output *out, const struct option_spec *option, bool as_letter)
{
    g_autoptr(GString) spec = g_string_new("*");
    if (as_letter)
        g_string_append_printf(spec, "-%c%s[", option->letter, option->value_name ? "+" : "");
    else
        g_string_append_printf(spec, "--%s%s[", option->name, option->value_name ? "=" : "");
    append_escaped(spec, option->help);
    g_string_append_c(spec, ']');
    if (option->value_name)
        append_word(spec, option->value_name, value_of_option(option));
    print_quoted(out, spec->str);
}

static void print_operand(struct output *out, const struct command *command)
{
    /* A program's words are its own, so they end our options. */
    g_autoptr(GString) spec = g_string_new(command->operand_starts_program ? "(-)*::" : "*");
    append_word(spec, "argument", operand_of_command(command));
    print_quoted(out, spec->str);
}

static void print_specs(struct output *out, const struct command *command)
{
    output_printf(out, "    '%s')\n        specs=(\n", command ? command->name : "");
    g_autoptr(GPtrArray) options = options_of_command(command);
    FOR_EACH_POINTER (const struct option_spec, option, options) {
        print_option(out, option, false);
        if (option->letter)
            print_option(out, option, true);
    }
    if (command)
        print_operand(out, command);
    output_text(out, "        ) ;;\n");
}

void print_zsh_tables(struct output *out)
{
    output_text(out, "#compdef tracereader\n# Written by tracereader's build.\n\n"
                     "_tracereader_commands() {\n    local -a commands=(\n");
    for (const struct command *const *command = all_commands; *command; command++) {
        g_autofree char *row = g_strconcat((*command)->name, ":", (*command)->summary, NULL);
        print_quoted(out, row);
    }
    output_text(out, "    )\n    _describe command commands\n}\n\n"
                     "_tracereader_table() {\n    case $1 in\n");
    print_specs(out, NULL);
    for (const struct command *const *command = all_commands; *command; command++)
        print_specs(out, *command);
    output_text(out, "    *) specs=() ;;\n    esac\n}\n\n");
}
