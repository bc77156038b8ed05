#include "reader/commands/general_options.h"

struct general_wishes wanted;

const struct option_group general_options = {
    "Options",
    (const struct option_spec[]){
        {"help", 'h', NULL, "Show this help", option_flag, &wanted.help, NULL},
        {"version", 'V', NULL, "Show the version", option_flag, &wanted.version, NULL},
        {"libpath", 0, NULL, "Show the path of libtrace.so, for LD_PRELOAD", option_flag,
         &wanted.library, NULL},
        {0},
    },
};

const struct option_group help_option = {
    "Help",
    (const struct option_spec[]){
        {"help", 'h', NULL, "Show this help", option_flag, &wanted.help, NULL},
        {0},
    },
};
