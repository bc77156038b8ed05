/* Goes in front of programs that are built for an older C library, and supplies what it lacks. */
#pragma once

#include <unistd.h>

#if !__GLIBC_PREREQ(2, 34)
#define _Fork fork

static inline int close_range(unsigned first, unsigned last, int flags)
{
    (void)flags;
    for (unsigned fd = first; fd <= last && fd < 1024; fd++)
        close((int)fd);
    return 0;
}
#endif
