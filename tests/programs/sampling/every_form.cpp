// Each kind of call that the hooks can count without recording, and each way for one to fail.
#include <cstdint>
#include <cstdlib>
#include <new>

static void use_c_functions(size_t size)
{
    volatile size_t huge = SIZE_MAX / 2;
    void *block = calloc(size, 2);
    if (realloc(block, huge) || calloc(huge, 4) || malloc(huge))
        abort();
    free(realloc(block, size));
    free(realloc(nullptr, size));
    free(aligned_alloc(64, 64));
    free(nullptr);
}

static void use_operators(size_t size)
{
    const std::align_val_t wide{64};
    operator delete(operator new(size));
    operator delete[](operator new[](size, std::nothrow));
    operator delete(operator new(size, wide), wide);
}

int main()
{
    for (size_t i = 0; i < 3000; i++) {
        use_c_functions(i % 70);
        use_operators(i % 300);
    }
}
