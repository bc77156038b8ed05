/* Functions that no compiler would write. Each calls `callback`. */
#pragma once

#include <stdint.h>

typedef void odd_function(void (*callback)(void), uintptr_t value);

/* Its frame is found through a callee-saved register that is not the frame pointer. */
odd_function call_with_other_base;

/* Its frame is found through a DWARF expression with arithmetic and a branch. */
odd_function call_with_expression;

odd_function call_without_unwind_data;

/* Its unwind data says that the frame pointer leads to the caller, but that holds `value`. */
odd_function call_with_wrong_fp;

/* Its unwind data claims a frame of a gigabyte. */
odd_function call_with_wrong_size;

odd_function call_with_endless_expression;

/* Its unwind data says that it is its own caller. */
odd_function call_as_own_caller;

/* The end of call_without_unwind_data, which may be copied elsewhere. */
extern const char end_without_unwind_data[];
