/* Follows a pointer that a call has returned through the rest of its caller. */
#pragma once

#include "reader/symbols/branches.h"

bool x86_64_drops_result(struct code_bytes function, uint64_t return_address,
                         const struct callees *callees);
