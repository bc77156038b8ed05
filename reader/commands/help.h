/* --help, made from the tables of commands and options. */
#pragma once

#include "reader/base/output.h"
#include "reader/commands/command.h"

#define GENERAL_USAGE "COMMAND [OPTION...] [PATH... | -p PID | -- PROGRAM ARG...]"

void print_overview(struct output *out);
void print_command_help(struct output *out, const struct command *command);

/* For a command's own part of its help, which also goes into its manual page: write it with these
 * two only. `column` is where the meaning starts. */
void print_help_heading(struct output *out, const char *title);
void print_definition(struct output *out, const char *term, size_t column, const char *meaning);

/* The manual pages are the same help in another markup. */
struct help_markup {
    void (*heading)(struct output *out, const char *title);
    void (*definition)(struct output *out, const char *term, size_t column, const char *meaning);
    void (*paragraph)(struct output *out, const char *text);
    void (*example)(struct output *out, const struct example *example);
};

void set_help_markup(const struct help_markup *other);

/* What follows the line of usage. */
void print_overview_body(struct output *out);
void print_command_body(struct output *out, const struct command *command);
