/* Knows an allocator that is linked into a file by its messages, which outlast its symbols. */
#pragma once

#include <gelf.h>

/* "jemalloc", "mimalloc" or NULL. */
const char *allocator_by_its_text(Elf *elf);
