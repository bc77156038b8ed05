// An allocator in the executable, none of whose ways in leads through another. With "take" or
// "give", it also gets blocks from, or gives them to, a function that no tracer knows.
#include <cstdlib>
#include <new>

#include "tests/programs/cases/case.h"

enum { MARKED_SIZE = 7744 };
enum class __hot_cold_t : unsigned char {}; // NOLINT(bugprone-reserved-identifier)

struct Sized {
    void *block;
    size_t size;
};

alignas(16) static char heap[4 << 20];
static size_t heap_used;
static volatile int frees;
static void *volatile kept;

static KEEP void *take(size_t size)
{
    void *block = heap + heap_used;
    heap_used += (size + 16) / 16 * 16;
    return block;
}

static KEEP void give_back(void *last)
{
    heap_used = static_cast<char *>(last) - heap;
}

extern "C" {
KEEP void *malloc(size_t size)
{
    return take(size);
}

KEEP void *calloc(size_t count, size_t size)
{
    return take(count * size);
}

KEEP void free(void *block)
{
    frees = frees + (block != nullptr);
}

#ifdef GOOGLE
void *TCMallocInternalMalloc(size_t size) noexcept
    __attribute__((alias("malloc"), malloc, alloc_size(1)));

KEEP Sized tcmalloc_size_returning_operator_new(size_t size)
{
    return {take(size), size + 1};
}

KEEP void sdallocx(void *block, size_t, int)
{
    frees = frees + 2 * (block != nullptr);
}
#endif
}

KEEP void *operator new(size_t size)
{
    return take(size);
}

KEEP void *operator new(size_t size, __hot_cold_t)
{
    return take(size);
}

KEEP void operator delete(void *block) noexcept
{
    frees = frees + 3 * (block != nullptr);
}

KEEP void operator delete(void *block, size_t) noexcept
{
    frees = frees + 4 * (block != nullptr);
}

int main(int argc, char **argv)
{
    kept = malloc(MARKED_SIZE);
    free(kept);
    kept = operator new(MARKED_SIZE);
    operator delete(kept, MARKED_SIZE);
    kept = operator new (MARKED_SIZE, __hot_cold_t{});
#ifdef GOOGLE
    Sized sized = tcmalloc_size_returning_operator_new(MARKED_SIZE);
    CHECK(sized.size == MARKED_SIZE + 1);
    sdallocx(sized.block, sized.size, 0);
#endif
    for (int i = 0; argc > 1 && i < 20; i++) {
        if (argv[1][0] == 't') {
            free(take(1));
        } else {
            kept = malloc(1);
            give_back(kept);
        }
    }
    return 0;
}
