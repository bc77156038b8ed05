/* Demangled names, shortened for a line of text or for comparing. */
#pragma once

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
