/* Whichever forms of new and delete a program replaces get the calls that they get untraced. */
// variant: none
// variant: new_and_delete -DOWN_NEW -DOWN_DELETE
// variant: only_new -DOWN_NEW
// variant: only_delete -DOWN_DELETE
// variant: on_jemalloc -DOWN_NEW -DOWN_DELETE -Wl,--no-as-needed -ljemalloc
// variant: static_runtime -static-libstdc++ -static-libgcc
// variant: libcxx -l:libc++.so.1 -l:libc++abi.so.1
// variant: libcxx_own -DOWN_NEW -DOWN_DELETE -l:libc++.so.1 -l:libc++abi.so.1
// expect: allocations=5 live_blocks=0
#include "case.h"

#include <new>

static int news, deletes;

#ifdef OWN_NEW
void *operator new(size_t size)
{
    news++;
    void *block = malloc(size);
    if (!block)
        throw std::bad_alloc();
    return block;
}
#endif

#ifdef OWN_DELETE
void operator delete(void *block) noexcept
{
    deletes++;
    free(block);
}
#endif

int main(int argc, char **)
{
    const std::align_val_t wide{64};
    operator delete(operator new(MARK));
    operator delete[](operator new[](MARK), size_t{MARK});
    operator delete(operator new(MARK, std::nothrow), std::nothrow);
    operator delete(operator new(MARK, wide), wide);
    CHECK(!operator new[](size_t(argc) << 62, std::nothrow));
    try {
        operator delete(operator new(size_t(argc) << 62));
        CHECK(false);
    } catch (const std::bad_alloc &) {
        free(mark());
    }
    printf("%d %d\n", news, deletes);
}
