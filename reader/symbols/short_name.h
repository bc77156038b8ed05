/* Demangled names, shortened for a line of text or for comparing. */
#pragma once

#include <stddef.h>

/* Joins the names of functions that share one copy of their code. */
#define NAME_ALTERNATIVE " or "

/* Only the path to the function, which all its overloads and instances share:
 * "void app::Queue<int>::push<long>(long&&) const" becomes "app::Queue::push". The caller frees
 * the result. */
char *function_short_name(const char *function);

/* What people are shown: "app::Queue<int>::push<long>". Arguments that are the standard library's
 * defaults go. A long list ends in "...#" and a hash, so that two instances do not read alike. The
 * caller frees the result. */
char *function_label(const char *function);

/* The length of the operator's name at `at`, whose brackets and spaces are its own; or 0. */
size_t operator_length(const char *at, const char *function);

/* The end of the group that the bracket at `open` starts, or of the text. */
const char *after_brackets(const char *open);

/* Where the name itself starts, after the return type that a function template has. */
const char *after_return_type(const char *function);
