/* What is known, by name, of the languages' runtimes and of common allocator wrappers. */
#pragma once

#include "reader/analyses/amount.h"
#include "reader/analyses/code/codes.h"

/* In libc, the loader, or a library like them. */
bool code_is_in_system_library(const struct code *code);

bool code_starts_program_or_thread(const struct code *code);
bool code_is_lambda(const struct code *code);

/* The same, or a part of a language's standard library that was compiled into the program. */
bool code_is_standard(const struct code *code);

/* Named code that the user can be expected to have written: not a library's, be it standard,
 * installed, included from /usr/include, or without sources. */
bool code_is_users(const struct code *code);

/* As `operator new`, `strdup` and `xmalloc`: it only hands its caller the memory asked for. */
bool code_is_known_allocator(const struct code *code);

/* A runtime allocates some blocks for itself, like a stdio buffer, and the program has no way to
 * free them. This is whether the stack alone shows that; see also runtime_holdings.h. What a
 * runtime hands to the program, as `strdup` and `fopen` do, is not its own. */
bool stack_is_runtimes_own(struct codes *codes, uint32_t stack);

/* Whether it is libstdc++'s reserve for exceptions in a stripped module that links that statically:
 * a block of just that size, from a constructor. */
bool site_is_nameless_reserve(struct codes *codes, const struct site *site);
