/* Turns the names in binaries into the names in source code. */
#pragma once

#include <stdbool.h>

/* gfortran calls a submodule "grid.details". Its procedures go by the module's name alone, as those
 * that it implements for the module do in the symbol table. */
#define SUBMODULE_MARK "."

/* In the scheme of C++ or Rust. */
bool is_mangled(const char *name);

/* Demangles C++, Rust and the module procedures of gfortran, and drops symbol versions
 * (@GLIBC_2.2.5) and the suffixes of a compiler's copies of a function (.cold, .isra.0). The caller
 * frees the result. */
char *readable_name(const char *name);
