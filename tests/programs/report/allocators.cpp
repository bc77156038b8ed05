// Leaks one block through each of the allocator's functions. Each size is a bit of its own.
#include <cstdlib>
#include <new>

static void *volatile block;

int main()
{
    block = std::malloc(1 << 8);
    block = std::calloc(1, 1 << 9);
    block = std::realloc(std::malloc(1), 1 << 10);
    block = operator new(1 << 11);
    block = new char[1 << 12];
    block = operator new(1 << 13, std::nothrow);
    block = operator new[](1 << 14, std::align_val_t{64});
    block = nullptr;
}
