#include "config.h"

#include "reader/commands/help.h"
#include "reader/manual/manual.h"

/* Characters that roff would act on, or typeset as something that cannot be pasted in a shell. */
static const char *const escapes[] = {
    ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
    ['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha",
};

static void print_character(struct output *out, gunichar character)
{
    if (character >= 0x80)
        output_printf(out, "\\[u%04X]", character);
    else if (character < G_N_ELEMENTS(escapes) && escapes[character])
        output_text(out, escapes[character]);
    else
        output_char(out, (char)character);
}

static void print_line(struct output *out, const char *request, const char *text)
{
    output_text(out, request);
    text += strspn(text, " ");
    if (*text == '.')
        output_text(out, "\\&");
    for (; *text; text = g_utf8_next_char(text))
        print_character(out, g_utf8_get_char(text));
    output_char(out, '\n');
}

static void man_heading(struct output *out, const char *title)
{
    g_autofree char *upper = g_ascii_strup(title, -1);
    print_line(out, ".SH ", upper);
}

static void man_definition(struct output *out, const char *term, G_GNUC_UNUSED size_t column,
                           const char *meaning)
{
    print_line(out, ".TP\n.B ", term);
    print_line(out, "", meaning);
}

static void man_paragraph(struct output *out, const char *text)
{
    print_line(out, ".PP\n", text);
}

static void man_example(struct output *out, const struct example *example)
{
    man_definition(out, example->line, 0, example->purpose);
}

static void print_top(struct output *out, const char *page, const char *summary)
{
    g_autofree char *upper = g_ascii_strup(page, -1);
    output_printf(out, ".TH %s 1 \"\" \"" PACKAGE_STRING "\" \"libtrace manual\"\n", upper);
    output_text(out, ".nh\n.ad l\n.SH NAME\n");
    g_autofree char *line = g_strdup_printf("%s - %s", page, summary);
    print_line(out, "", line);
    man_heading(out, "Synopsis");
}

static void print_exit_statuses(struct output *out)
{
    man_heading(out, "Exit status");
    man_definition(out, "0", 0, "Done.");
    man_definition(out, "1", 0, "A check failed.");
    man_definition(out, "2", 0, "Bad usage, or input that cannot be read.");
    man_paragraph(out, "'record' exits as its program did.");
}

static void print_main_page(struct output *out)
{
    print_top(out, "tracereader", "Show how programs use memory");
    print_line(out, ".B tracereader\n", GENERAL_USAGE);
    man_heading(out, "Description");
    print_overview_body(out);
    print_exit_statuses(out);
    man_heading(out, "See also");
    for (const struct command *const *command = all_commands; *command; command++)
        output_printf(out, ".BR tracereader\\-%s (1),\n", (*command)->name);
    output_text(out, ".BR libtrace_cursor (3),\n.BR libtrace_events (3),\n.BR libtrace (7)\n");
}

static void print_command_page(struct output *out, const struct command *command)
{
    g_autofree char *page = g_strconcat("tracereader-", command->name, NULL);
    print_top(out, page, command->summary);
    print_line(out, ".B tracereader ", command->name);
    print_line(out, "[OPTION...] ", command->usage);
    man_heading(out, "Description");
    print_command_body(out, command);
    man_heading(out, "See also");
    output_text(out, ".BR tracereader (1),\n.BR libtrace (7)\n");
}

void print_man_page(struct output *out, const struct command *command)
{
    set_help_markup(&(struct help_markup){man_heading, man_definition, man_paragraph, man_example});
    if (command)
        print_command_page(out, command);
    else
        print_main_page(out);
}
