// A pool in the executable, whose callers the compiler lets keep values in any register. It waits
// for a line before it works, and for the end of stdin after.
#include <cstdio>
#include <cstdlib>
#include <new>

#include "tests/programs/cases/case.h"

namespace memory
{
class Pool
{
  public:
    KEEP void *take(size_t size);
    KEEP void give(void *block);
    long given() const
    {
        return freed;
    }

  private:
    char *next, *end;
    long freed;
};

void *Pool::take(size_t size)
{
    if (size > 1 << 20)
        throw 1;
    if (next + size > end) {
        next = static_cast<char *>(malloc(1 << 20));
        end = next + (1 << 20);
    }
    next += size;
    return next - size;
}

void Pool::give(void *block)
{
    freed += block != nullptr;
}
} // namespace memory

static memory::Pool pool;

extern "C" KEEP double use_pool(int count)
{
    double sum = 0;
    void *blocks[10];
    for (auto &block : blocks)
        block = pool.take(MARK);
    for (int i = 0; i < count; i++) {
        pool.give(blocks[i]);
        sum += i * 0.5;
    }
    return sum;
}

// NOLINTNEXTLINE(bugprone-exception-escape): only the first take throws
int main(int argc, char **)
{
    puts("ready");
    fflush(stdout);
    getchar();
    try {
        pool.take(2 << 20);
    } catch (int) {
        CHECK(use_pool(6 + argc) == 10.5 && pool.given() == 7);
    }
    puts("intact");
    fflush(stdout);
    getchar();
}
