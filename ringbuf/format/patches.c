#include "ringbuf/format/patches.h"

const struct named_shape standard_shapes[STANDARD_SHAPE_COUNT] = {
    [DIRECT_MALLOC] = {"malloc", {PATCH_ACQUIRE, CALL_MALLOC, .size = 1}},
    [DIRECT_CALLOC] = {"calloc", {PATCH_ACQUIRE, CALL_CALLOC, .size = 2, .count = 1}},
    [DIRECT_REALLOC] = {"realloc", {PATCH_RESIZE, CALL_REALLOC, .block = 1, .size = 2}},
    [DIRECT_FREE] = {"free", {PATCH_RELEASE, CALL_FREE, .block = 1}},
    {"reallocarray", {PATCH_RESIZE, CALL_REALLOCARRAY, .block = 1, .size = 3, .count = 2}},
    {"posix_memalign", {PATCH_ACQUIRE_INTO, CALL_POSIX_MEMALIGN, .block = 1, .size = 3}},
    {"aligned_alloc", {PATCH_ACQUIRE, CALL_ALIGNED_ALLOC, .size = 2}},
    {"memalign", {PATCH_ACQUIRE, CALL_MEMALIGN, .size = 2}},
    {"valloc", {PATCH_ACQUIRE, CALL_VALLOC, .size = 1}},
    {"pvalloc", {PATCH_ACQUIRE, CALL_PVALLOC, .size = 1}},
    {"free_sized", {PATCH_RELEASE, CALL_FREE_SIZED, .block = 1}},
    {"free_aligned_sized", {PATCH_RELEASE, CALL_FREE_ALIGNED_SIZED, .block = 1}},
};
