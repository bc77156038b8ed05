/* What --function means. */
#pragma once

#include <stdbool.h>

/* A pattern with `*` or `?` must match all of `function`. Any other must appear in it as whole
 * words, outside parameters and template arguments: "push" and "Queue::push" both match
 * "app::Queue::push(int)", and "pus" and "int" do not. The name's shortened forms count too, so
 * that "Queue::push" matches "Queue<int>::push(int)". A pattern may be a mangled name. */
bool function_matches(const char *function, const char *pattern);
