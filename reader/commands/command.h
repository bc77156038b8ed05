/* A command is one file that defines a `struct command`, and one row in command.c. Its own options
 * are parsed into one struct, `given`. Only their parsers and `run` touch that: other functions get
 * what they need as parameters. */
#pragma once

#include "reader/base/output.h"
#include "reader/commands/options.h"

enum exit_status { STATUS_DONE, STATUS_CHECK_FAILED, STATUS_TROUBLE };

enum { MOST_OPTION_GROUPS = 14, MOST_EXAMPLES = 6 };

struct example {
    const char *line; /* as typed in a shell */
    const char *purpose;
};

struct command {
    const char *name;
    const char *summary;     /* one short line, for the list of commands */
    const char *usage;       /* what follows "tracereader NAME [OPTION...]" */
    const char *description; /* paragraphs, parted by one newline; they are wrapped when shown */
    const struct option_group *groups[MOST_OPTION_GROUPS];
    struct example examples[MOST_EXAMPLES];
    bool operand_starts_program; /* `--` may be left out */

    /* Adds to --help, after the description. May be NULL. */
    void (*print_more_help)(struct output *out);

    /* Returns the exit status. An error that it sets is printed, and makes that STATUS_TROUBLE.
     * Results go to standard_output(). */
    int (*run)(const struct arguments *arguments, GError **error);
};

/* In the order of --help; ends with NULL. */
extern const struct command *const all_commands[];

/* NULL, with a suggestion in the error, if there is none. */
const struct command *command_named(const char *name, GError **error);
