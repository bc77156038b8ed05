/* libtrace-tcmalloc.so */
#include "preload/companions/companion.h"

const enum trace_call companion_family = CALL_TCMALLOC;

ACQUIRE(tc_malloc, a)
ACQUIRE(tc_malloc_skip_new_handler, a)
ACQUIRE(tc_calloc, product(a, b))
ACQUIRE(tc_memalign, b)
ACQUIRE(tc_valloc, a)
ACQUIRE(tc_pvalloc, a)
ACQUIRE_INTO(tc_posix_memalign, c)
RESIZE(tc_realloc, a, b)

ACQUIRE_OR_THROW(tc_new, a)
ACQUIRE_OR_THROW(tc_new_nothrow, a)
ACQUIRE_OR_THROW(tc_new_aligned, a)
ACQUIRE_OR_THROW(tc_new_aligned_nothrow, a)
ACQUIRE_OR_THROW(tc_newarray, a)
ACQUIRE_OR_THROW(tc_newarray_nothrow, a)
ACQUIRE_OR_THROW(tc_newarray_aligned, a)
ACQUIRE_OR_THROW(tc_newarray_aligned_nothrow, a)

RELEASE(cfree)
RELEASE(tc_cfree)
RELEASE(tc_free)
RELEASE(tc_free_sized)
RELEASE(tc_delete)
RELEASE(tc_delete_nothrow)
RELEASE(tc_delete_sized)
RELEASE(tc_delete_aligned)
RELEASE(tc_delete_aligned_nothrow)
RELEASE(tc_delete_sized_aligned)
RELEASE(tc_deletearray)
RELEASE(tc_deletearray_nothrow)
RELEASE(tc_deletearray_sized)
RELEASE(tc_deletearray_aligned)
RELEASE(tc_deletearray_aligned_nothrow)
RELEASE(tc_deletearray_sized_aligned)
