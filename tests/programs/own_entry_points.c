/* Uses one allocator's own functions, mixed with the standard ones. Marked blocks: 12, none left.
 */
#include "tests/programs/cases/case.h"

#if defined(JEMALLOC)
#include <jemalloc/jemalloc.h>

static KEEP void use_own_functions(void)
{
    dallocx(mallocx(MARK, 0), 0);
    sdallocx(mallocx(MARK, MALLOCX_ZERO), MARK, 0);
    free(mallocx(MARK, MALLOCX_ALIGN(64)));
    dallocx(mark(), 0);
    free(rallocx(malloc(1), MARK, 0));
    void *block = mallocx(MARK - 1, 0);
    CHECK(xallocx(block, MARK, 0, 0) >= MARK);
    CHECK(xallocx(block, (size_t)1 << 40, 0, 0) < (size_t)1 << 40);
    free(block);
    CHECK(!mallocx((size_t)1 << 62, 0));
    mark_and_free(6);
}
#elif defined(MIMALLOC)
#include <mimalloc.h>

static KEEP void use_own_functions(void)
{
    static char text[MARK];
    mi_free(mi_malloc(MARK));
    free(mi_calloc(MARK / 4, 4));
    mi_free_size(mark(), MARK);
    mi_cfree(mi_realloc(mi_zalloc(1), MARK));
    mi_free_aligned(mi_malloc_aligned(MARK, 64), 64);
    free(mi_strdup(memset(text, 'x', MARK - 1)));
    mi_free(mi_new(MARK));
    void *block;
    CHECK(!mi_posix_memalign(&block, 64, MARK));
    CHECK(!mi_reallocn(block, (size_t)1 << 62, 8));
    CHECK(!mi_reallocf(block, (size_t)1 << 62));
    free(realloc(calloc(1, 1), MARK));
    mi_free(mi_realpath(".", NULL));

    mi_heap_t *heap = mi_heap_new();
    mi_free(mi_heap_malloc(heap, MARK));
    CHECK(mi_heap_zalloc(heap, MARK) && mi_heap_realloc(heap, mi_heap_malloc(heap, 1), MARK));
    mi_heap_destroy(heap);
}
#elif defined(TCMALLOC)
void *tc_malloc(size_t size);
void *tc_calloc(size_t count, size_t size);
void *tc_realloc(void *block, size_t size);
void *tc_new(size_t size);
int tc_posix_memalign(void **result, size_t alignment, size_t size);
void tc_free(void *block);
void tc_delete_sized(void *block, size_t size);

static KEEP void use_own_functions(void)
{
    tc_free(tc_malloc(MARK));
    free(tc_calloc(MARK / 4, 4));
    tc_free(mark());
    free(tc_realloc(malloc(1), MARK));
    tc_delete_sized(tc_new(MARK), MARK);
    void *block;
    CHECK(!tc_posix_memalign(&block, 64, MARK));
    free(block);
    mark_and_free(6);
}
#else
#include <dlfcn.h>

/* Says which allocators it finds, in both of the ways in which programs probe for them. */
__attribute__((weak)) void mallocx(void), mi_malloc(void), tc_malloc(void);

static void probe(const char *name, void (*weak)(void))
{
    CHECK(!weak == !dlsym(RTLD_DEFAULT, name));
    if (weak)
        puts(name);
}

static KEEP void use_own_functions(void)
{
    static char text[MARK];
    probe("mallocx", mallocx);
    probe("mi_malloc", mi_malloc);
    probe("tc_malloc", tc_malloc);
    free(strdup(memset(text, 'x', MARK - 1)));
    free(strndup(text, MARK));
    free(realpath(".", NULL));
    mark_and_free(10);
}
#endif

int main(void)
{
    use_own_functions();
}
