/* A fixed stock of stubs, each of which records calls to the function that it is given. Also for
 * the assembler. Their code is in patches/x86_64.S. */
#pragma once

#if defined(__x86_64__)
#define STUB_COUNT 256
#else
#define STUB_COUNT 0
#endif
#define STUB_SIZE 16

#ifndef __ASSEMBLER__
#include "ringbuf/format/patches.h"

extern __attribute__((visibility("hidden"))) const char stubs[STUB_COUNT][STUB_SIZE];
extern __attribute__((visibility("hidden"))) struct patched_function stub_functions[STUB_COUNT];
#endif
