/* The options that belong to no one command. */
#pragma once

#include "reader/commands/options.h"

extern const struct option_group general_options; /* before a command, or without one */
extern const struct option_group help_option;     /* after any command */

struct general_wishes {
    bool help, version, library;
};

extern struct general_wishes wanted;
