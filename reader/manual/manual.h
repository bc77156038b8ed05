/* What the build writes from the tables of commands and options. */
#pragma once

#include "reader/commands/command.h"

/* tracereader-NAME.1, or tracereader.1 for NULL. */
void print_man_page(struct output *out, const struct command *command);

/* The tables for bash_completion.sh and zsh_completion.zsh, which follow them in one file. */
void print_bash_tables(struct output *out);
void print_zsh_tables(struct output *out);
