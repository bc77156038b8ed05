#include "config.h"

#include <fcntl.h>
#include <unistd.h>

#include "reader/base/messages.h"
#include "reader/commands/help.h"
#include "reader/commands/signals.h"
#include "reader/sources/program/library_path.h"

static bool wants_help;
static bool wants_version;
static bool wants_library;

static const struct option_group program_options = {
    "Options",
    (const struct option_spec[]){
        {"help", 'h', NULL, "Show this help", option_flag, &wants_help, NULL},
        {"version", 'V', NULL, "Show the version", option_flag, &wants_version, NULL},
        {"libpath", 0, NULL, "Show the path of libtrace.so, for LD_PRELOAD", option_flag,
         &wants_library, NULL},
        {0},
    },
};

static const struct option_group help_option = {
    "Help",
    (const struct option_spec[]){
        {"help", 'h', NULL, "Show this help", option_flag, &wants_help, NULL},
        {0},
    },
};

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
    else if (wants_help)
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
    const struct option_group *groups[] = {&program_options, NULL};
    struct arguments arguments;
    bool parsed = options_parse(groups, words, true, &arguments, error);
    g_free(arguments.operands);
    if (!parsed)
        return STATUS_TROUBLE;

    char **command = arguments.program;
    if (command && g_str_equal(command[0], "help")) {
        wants_help = true;
        command = command[1] ? command + 1 : NULL;
    }
    if (wants_version) {
        output_text(standard_output(), "tracereader (libtrace) " PACKAGE_VERSION "\n");
        return STATUS_DONE;
    }
    if (wants_library)
        return print_library_path(error);
    if (command)
        return run_command(command, error);
    if (wants_help) {
        print_overview(standard_output(), &program_options);
        return STATUS_DONE;
    }
    struct output *out = output_new(stderr);
    print_overview(out, &program_options);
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
