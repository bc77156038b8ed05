/* Options as data. Parsing and --help both come from these tables. */
#pragma once

#include <stdint.h>

#include "reader/base/error.h"

struct option_spec;

/* Stores `text` in option->target. `text` is NULL for a bare flag, and otherwise lasts as long as
 * the program. An error's message need not name the option. */
typedef bool option_parser(const struct option_spec *option, const char *text, GError **error);

struct option_spec {
    const char *name;       /* without its dashes; NULL ends a table */
    char letter;            /* or 0 */
    const char *value_name; /* "SIZE"; NULL for a flag */
    const char *help;
    option_parser *parse;
    void *target;
    const char *const *choices; /* the values that are allowed, ending with NULL; or NULL */
};

/* The `choices` of a flag that stands for a setting: it may be followed by the setting's value. */
extern const char *const switch_values[];

struct option_group {
    const char *title;
    const struct option_spec *options;
};

/* The common parsers, each with the type that its target points to. */
option_parser option_flag;     /* bool */
option_parser option_text;     /* const char * */
option_parser option_texts;    /* char **, NULL until given: every value, ending with NULL */
option_parser option_choice;   /* int: an index into `choices` */
option_parser option_size;     /* uint64_t: bytes */
option_parser option_duration; /* uint64_t: nanoseconds, above 0 */
option_parser option_count;    /* uint64_t */
option_parser option_pid;      /* int */

/* Finds `text` among `choices`, which ends with NULL. */
bool parse_choice(const char *const *choices, const char *text, int *index, GError **error);

/* The first option of the group that was on the command line, or NULL. */
const struct option_spec *first_option_given(const struct option_group *group);

/* What is left of a command line once the options are taken out. Each list ends with NULL. */
struct arguments {
    char **operands; /* may be empty; free the list, but not its words, with g_free() */
    char **program;  /* what follows `--`, or NULL */
};

/* Parses `words`, whose first is the command's name, with the options of `groups` (which ends with
 * NULL). With `operand_starts_program`, the first operand is taken as if `--` preceded it. */
bool options_parse(const struct option_group *const *groups, char **words,
                   bool operand_starts_program, struct arguments *arguments, GError **error);
