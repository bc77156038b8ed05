#include "config.h"

#include <fcntl.h>
#include <unistd.h>

#include "reader/base/messages.h"
#include "reader/commands/general_options.h"
#include "reader/commands/help.h"
#include "reader/commands/signals.h"
#include "reader/recorder/library_path.h"

static int run_command(char **words, GError **error)
{
    const struct command *command = command_named(words[0], error);
    if (!command)
        return STATUS_TROUBLE;

    const struct option_group *groups[MOST_OPTION_GROUPS + 2] = {&help_option};
    for (size_t i = 0; i < MOST_OPTION_GROUPS; i++)
        groups[i + 1] = command->groups[i];

    struct arguments arguments;
    int status = STATUS_DONE;
    if (!options_parse(groups, words, command->operand_starts_program, &arguments, error))
        status = STATUS_TROUBLE;
    else if (wanted.help)
        print_command_help(standard_output(), command);
    else
        status = command->run(&arguments, error);
    g_free(arguments.operands);
    return status;
}

static int print_library_path(GError **error)
{
    g_autofree char *path = library_path(error);
    if (!path)
        return STATUS_TROUBLE;
    output_printf(standard_output(), "%s\n", path);
    return STATUS_DONE;
}

static int run(char **words, GError **error)
{
    const struct option_group *groups[] = {&general_options, NULL};
    struct arguments arguments;
    bool parsed = options_parse(groups, words, true, &arguments, error);
    g_free(arguments.operands);
    if (!parsed)
        return STATUS_TROUBLE;

    char **command = arguments.program;
    if (command && g_str_equal(command[0], "help")) {
        wanted.help = true;
        command = command[1] ? command + 1 : NULL;
    }
    if (wanted.version) {
        output_text(standard_output(), "tracereader (libtrace) " PACKAGE_VERSION "\n");
        return STATUS_DONE;
    }
    if (wanted.library)
        return print_library_path(error);
    if (command)
        return run_command(command, error);
    if (wanted.help) {
        print_overview(standard_output());
        return STATUS_DONE;
    }
    struct output *out = output_new(stderr);
    print_overview(out);
    output_free(out);
    return STATUS_TROUBLE;
}

/* A file that took the number of a closed stderr would get our messages. These stand-ins fail as
 * closed descriptors do, and a program that we run finds them closed. */
static void occupy_standard_descriptors(void)
{
    int fd;
    do
        fd = open("/", O_PATH | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
    occupy_standard_descriptors();
    signals_defer_broken_pipe();
    g_autoptr(GError) error = NULL;
    int status = run(argv, &error);

    struct output *out = standard_output();
    output_flush(out);
    signals_end_if_pipe_broke(out->error);
    if (out->error && !error)
        fail(&error, "cannot write the output: %s", g_strerror(out->error));
    if (error)
        print_note("%s", error->message);
    return error ? STATUS_TROUBLE : status;
}
