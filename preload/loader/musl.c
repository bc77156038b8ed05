/* LD_PRELOAD is inherited by programs of musl too, whose loader ends them at the first relocation
 * that it cannot make. But since 1.1.17 it takes a library that defines both `__libc_start_main`
 * and `stdin` for a second C library, and leaves it out (load_library() in ldso/dynlink.c). So each
 * library that is preloaded defines both. */
#include <stdio.h>

#include "preload/system/hook.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern struct _IO_FILE _IO_2_1_stdin_;

/* glibc then uses this one too, as it does the copy in any executable that names it. rebinding.c
 * leads here whatever would look in the C library first. */
HOOK FILE *stdin = &_IO_2_1_stdin_;
