/* Listing the process's mappings, with or without /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef void mapping_visitor(void *context, uintptr_t start, uintptr_t end);

/* In the order of their addresses. One of the kernel's own, or of huge pages, may come in pieces.
 * False if they cannot be listed. */
bool for_each_mapping(mapping_visitor *visit, void *context);
