/* Assertions for code that runs inside the traced program, where none may end it. They are checked
 * only in tests/libtrace-checked.so. They must also hold for a call that a forking or jumping
 * signal handler has interrupted. */
#pragma once

#ifdef CHECK_INVARIANTS
/* Not abort(), which would call into the C library from a hook. */
#define INVARIANT(condition) ((condition) ? (void)0 : __builtin_trap())
#else
#define INVARIANT(condition) ((void)(0 && (condition)))
#endif
