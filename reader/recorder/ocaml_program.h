/* Tells, before a program is run, whether to ask its runtime for OCaml's events. */
#pragma once

#include <stdbool.h>

/* Whether the program, found as a shell would, has OCaml's runtime in it or is run by ocamlrun. */
bool program_is_ocaml(const char *program);
