/* Reads a code object's co_linetable. Any bytes are safe to give it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct python_line {
    uint32_t line;       /* 0 if the instruction has none */
    uint32_t bytes_used; /* the rest of the table had no part in it */
};

/* `instruction` counts two-byte units from the code's start, and is negative before the first. */
struct python_line python_line_of(unsigned minor_version, const uint8_t *table, size_t size,
                                  int32_t first_line, int32_t instruction);
