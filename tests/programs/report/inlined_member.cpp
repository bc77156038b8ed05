// Cache::fill frees its block where it is called, and loses ten where it is inlined.
#include <cstdlib>

static void *volatile block;

namespace
{
struct Cache {
    __attribute__((always_inline)) void fill(bool loses)
    {
        block = malloc(1000);
        if (!loses)
            free(block);
        block = nullptr;
    }
};
} // namespace

static void (Cache::*volatile called)(bool) = &Cache::fill;

__attribute__((noinline)) void tidy()
{
    block = malloc(1);
    free(block);
    block = nullptr;
}

int main()
{
    Cache cache;
    tidy();
    (cache.*called)(false);
    for (int i = 0; i < 10; i++)
        cache.fill(true);
}
