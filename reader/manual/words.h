/* What a shell may offer at each place of a command line. */
#pragma once

#include "reader/commands/command.h"

enum word_kind { WORD_FREE, WORD_CHOICE, WORD_FILE, WORD_FOLDER, WORD_PID, WORD_PROGRAM };

struct word {
    enum word_kind kind;
    char *choices; /* parted by spaces, and empty for the other kinds; the caller frees it */
};

/* Both go by the names that --help shows, such as FILE, DIR, PID and METRIC. */
struct word value_of_option(const struct option_spec *option);
struct word operand_of_command(const struct command *command);

/* The struct option_spec that may follow a command, or tracereader itself for NULL. */
GPtrArray *options_of_command(const struct command *command);
