/* Reads DWARF's line tables by sequence: the rows for one section of an object file.
 *
 * When mold merges identical functions, it keeps one symbol and moves the others' entries to
 * address 0. But it leaves each one's sequence at the merged code, so that breakpoints work. */
#pragma once

#include <elfutils/libdw.h>

#include "reader/symbols/elf_file.h"

/* Sorted ranges of one byte, where each sequence starts. Their values are the offsets of their
 * units' entries. None unless mold linked the file, since other linkers keep the names. */
GArray *line_sequence_starts(const struct elf_file *file, Dwarf *dwarf);

/* The file of the first row at `start`. Later rows there may already be of inlined code. */
const char *line_sequence_file(Dwarf_Die *unit, uint64_t start);

/* How many of the unit's sequences hold the code at `start`. `*end` is where they end. */
unsigned line_sequence_count(Dwarf_Die *unit, uint64_t start, uint64_t *end);

/* Whether the rows at `start` can be the first of `function`: one is at or below its declaration,
 * with none of `rivals` (an array of Dwarf_Die) declared in between. */
bool line_sequence_may_open(Dwarf_Die *unit, uint64_t start, Dwarf_Die *function,
                            const GArray *rivals);
