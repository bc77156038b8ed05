/* Demangled C++ names without what only overloading needs. */
#pragma once

/* Where the name itself starts, after the return type that a function template has. */
const char *function_name_start(const char *function);

/* "void app::Queue<int>::push<long>(long&&) const" becomes "app::Queue::push". The caller frees
 * the result. */
char *function_short_name(const char *function);
