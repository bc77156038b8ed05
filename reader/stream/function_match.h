/* What --function means. */
#pragma once

#include <stdbool.h>

/* A pattern with `*` or `?` must match all of `function`. Any other must appear in it as whole
 * words, outside return type, parameters and template arguments: "push" and "Queue::push" both
 * match "app::Queue::push(int)", and "pus" and "int" do not. The name's shortened forms count too,
 * so that "Queue::push" matches "Queue<int>::push(int)". A pattern may be a mangled name. */
bool function_matches(const char *function, const char *pattern);

/* Fortran's names have no case, and the symbol of an external procedure ends with "_". `file` is
 * NULL without debug information. */
bool function_matches_as_fortran(const char *function, const char *file, const char *pattern);

/* Whether the pattern might match if `function` had its parameters, and the demangler's spelling.
 */
bool function_may_match_with_signature(const char *function, const char *pattern);

/* Whether the pattern's last part matches the function's own name, whatever their scopes. */
bool function_own_name_matches(const char *function, const char *pattern);
