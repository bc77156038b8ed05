/* Linked with tracereader's commands, and run by the build. It is not installed. */
#include "reader/manual/manual.h"

static bool generate(struct output *out, const char *what, const char *name, GError **error)
{
    const struct command *named = name ? command_named(name, error) : NULL;
    if (name && !named)
        return false;

    if (g_str_equal(what, "man"))
        print_man_page(out, named);
    else if (g_str_equal(what, "bash"))
        print_bash_tables(out);
    else if (g_str_equal(what, "zsh"))
        print_zsh_tables(out);
    else if (g_str_equal(what, "commands"))
        for (const struct command *const *command = all_commands; *command; command++)
            output_printf(out, "%s\n", (*command)->name);
    else
        return fail(error, "usage: generate commands | man [COMMAND] | bash | zsh");

    output_flush(out);
    return !out->error || fail(error, "cannot write the output: %s", g_strerror(out->error));
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (generate(standard_output(), argc > 1 ? argv[1] : "", argc > 2 ? argv[2] : NULL, &error))
        return STATUS_DONE;
    g_printerr("%s\n", error->message);
    return STATUS_TROUBLE;
}
