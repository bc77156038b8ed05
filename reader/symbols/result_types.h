/* What a function's declaration says about handing memory to its caller. */
#pragma once

#include <elfutils/libdw.h>

enum result_type {
    RESULT_UNKNOWN,
    RESULT_NO_POINTER, /* it returns none, and takes no place to store one */
    RESULT_RAW_MEMORY, /* as `void *` and `char *` */
    RESULT_OTHER,
};

enum result_type result_type_of(Dwarf_Die *function);
