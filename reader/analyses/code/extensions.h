/* A program may specialise a template of `std`, or implement a trait for one of Rust's types. The
 * name of that code then starts as the standard library's do. */
#pragma once

#include "reader/analyses/code/codes.h"

/* For code with such a name: whether its source file, or the rest of the name, shows that it is
 * not the library's. */
bool code_extends_standard_library(const struct code *code);
