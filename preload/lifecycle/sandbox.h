/* Gets the shim ready for restrictions that the program is about to put on itself. */
#pragma once

#include "preload/sandbox/filters.h"

/* From here on the shim obeys `program`, unless the result is given to filters_withdraw(). If the
 * ring could not grow under it, space is first set aside. */
struct filter_copy sandbox_expect_filter(const struct sock_fprog *program);

/* The same for seccomp's strict mode. */
struct filter_copy sandbox_expect_strict_mode(void);

/* Reading the processor's time stamp counter will raise SIGSEGV. */
void sandbox_expect_no_tsc(void);
