/* Patched functions, as tracereader prepares them and libtrace.so serves them. docs/attach.md has
 * the method.
 *
 * A function's first bytes become a jump to its stub in an annex, a mapping near its module. The
 * stub leads to the shim, which calls the function through a trampoline in the same annex. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "ringbuf/format/vocabulary.h"

enum patch_kind {
    PATCH_ACQUIRE,
    PATCH_ACQUIRE_INTO,    /* stores the block where `block` points, and returns an error number */
    PATCH_DUPLICATE,       /* returns a string; not a new one if `block` is given, and not NULL */
    PATCH_RESIZE,          /* as realloc */
    PATCH_RESIZE_OR_FREE,  /* frees the block if it fails */
    PATCH_RESIZE_IN_PLACE, /* returns the block's real size, which is too small after a failure */
    PATCH_RELEASE,
    PATCH_RELEASE_HEAP, /* mi_heap_destroy, with the heap as its `block` */
    PATCH_INTERNAL,     /* the allocator's own business, as are the calls within it */
};

enum { PATCH_MOST_ARGUMENTS = 6 };

/* What a function does. Its arguments are counted from 1, and 0 stands for none. */
struct patch_shape {
    uint8_t kind; /* enum patch_kind */
    uint8_t call; /* enum trace_call */
    uint8_t block, size, count;
    uint8_t unused[3];
};

struct named_shape {
    char name[20];
    struct patch_shape shape;
};

/* The C library's heap functions. The first four can have hooks of their own under `attach`. */
enum { DIRECT_MALLOC, DIRECT_CALLOC, DIRECT_REALLOC, DIRECT_FREE, DIRECT_COUNT };
enum { STANDARD_SHAPE_COUNT = 12 };
extern const struct named_shape standard_shapes[STANDARD_SHAPE_COUNT];

/* What a stub hands to the shim. */
struct patched_function {
    int64_t to_original; /* from this struct to the code that does the work */
    struct patch_shape shape;
};

enum { PATCH_JUMP_SIZE = 5, PATCH_JUMP_OPCODE = 0xe9 };

struct patch {
    struct patched_function function;
    int64_t to_entry;   /* from this struct to the function's first byte */
    int64_t to_visitor; /* and to mi_heap_visit_blocks, for PATCH_RELEASE_HEAP; 0 without it */
    uint8_t first_bytes[PATCH_JUMP_SIZE], jump[PATCH_JUMP_SIZE];
    uint8_t unused[6];
    uint8_t stub[16];
    uint8_t trampoline[192];
};

/* It holds no address but `thunk`, so it works wherever its distance from the module is right. */
struct annex {
    uint64_t thunk; /* the shim's code that the stubs jump to */
    uint32_t count;
    uint8_t unused[52]; /* so that each trampoline starts a cache line */
    struct patch patches[];
};

static inline size_t annex_size(size_t count)
{
    return sizeof(struct annex) + count * sizeof(struct patch);
}

/* Under a recorder, each new program looks in its trace folder for the plan of its executable. If
 * there is none yet, it writes a request to a FIFO there, and waits. */
#define PLAN_REQUESTS_NAME "requests"
#define PLAN_SUFFIX ".plan" /* after the key, in hexadecimal */

struct plan_request {
    uint64_t key;
    int32_t pid;
    char path[1012];
};

static inline uint64_t plan_key(const struct stat *executable)
{
    const uint64_t prime = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t key = ((uint64_t)executable->st_dev * prime + executable->st_ino) * prime;
    key = (key + (uint64_t)executable->st_size) * prime;
    key = (key + (uint64_t)executable->st_ctim.tv_sec) * prime;
    return key + (uint64_t)executable->st_ctim.tv_nsec;
}

enum plan_verdict { PLAN_UNKNOWN, PLAN_NO_ALLOCATOR, PLAN_PATCH, PLAN_REFUSED };

/* The start of a plan's file. The annex follows. Addresses are those of the executable's file. */
struct plan {
    uint32_t verdict; /* enum plan_verdict */
    uint32_t has_malloc;
    uint64_t dynamic_section;
    uint64_t annex_address, annex_size;
};
