#pragma once

#include <stdlib.h>

/* A function that allocates a block and never frees it. */
#define KEEP_FUNCTION(name, size)                    \
    __attribute__((noinline)) static void name(void) \
    {                                                \
        if (!malloc(size))                           \
            abort();                                 \
    }
