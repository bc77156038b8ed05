/* Finds the unwind data of the modules that the loader has mapped. Takes no lock. */
#pragma once

#include "preload/walker/dwarf/cfi.h"

bool loaded_code_contains(uintptr_t pc);

/* Fills `cfi` with the record and the row for the instruction at `pc`. */
bool loaded_code_find_row(uintptr_t pc, struct cfi *cfi);
