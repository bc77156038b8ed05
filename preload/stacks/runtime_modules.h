/* What a module shows of the C, C++ and OpenMP runtimes, so that readers can tell their blocks from
 * the program's. The module must stay loaded during each call. */
#pragma once

#include "preload/loader/image.h"

enum runtime_kind {
    RUNTIME_NONE,
    RUNTIME_C,
    RUNTIME_CXX,
    RUNTIME_CXX_LINKED_IN, /* its variables lie among the program's */
};

struct runtime_data {
    enum runtime_kind kind;
    struct address_range variables;
};

struct runtime_data runtime_data_of(const struct link_map *module);

/* Whether the module is OpenMP's, and the call names its function. A task or a parallel region is
 * called through a pointer, and leaves no frame if it ends by jumping to the allocator. */
bool is_direct_call_in_openmp(const struct link_map *module, uintptr_t return_address);
