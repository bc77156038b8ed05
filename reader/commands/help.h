/* --help, made from the tables of commands and options. */
#pragma once

#include "reader/base/output.h"
#include "reader/commands/command.h"

void print_overview(struct output *out, const struct option_group *program_options);
void print_command_help(struct output *out, const struct command *command);

/* For a command's own part of its help. `column` is where the meaning starts. */
void print_help_heading(struct output *out, const char *title);
void print_definition(struct output *out, const char *term, size_t column, const char *meaning);
