/* Remembers which of a process's mappings have a file behind them, which mremap does not say. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

GTree *file_mappings_new(void);

/* The range is now a file's mapping, or something else. */
void file_mappings_set(GTree *mappings, uint64_t address, uint64_t size, bool is_file);

bool file_mappings_contain(GTree *mappings, uint64_t address);
