/* Each way to allocate is recorded once, whichever allocator is linked; a failed new still
 * throws. */
// variant: glibc
// variant: jemalloc -Wl,--no-as-needed -ljemalloc
// variant: mimalloc -Wl,--no-as-needed -lmimalloc
// variant: tcmalloc -Wl,--no-as-needed -l:libtcmalloc_minimal.so.4
// expect: allocations=14 live_blocks=0
#include "case.h"

#include <malloc.h>
#include <new>

static bool handler_ran;

int main(int argc, char **)
{
    const std::align_val_t wide{64};
    void *block;
    free(malloc(MARK));
    free(calloc(MARK / 4, 4));
    free(realloc(malloc(1), MARK));
    free(aligned_alloc(64, MARK));
    free(memalign(64, MARK));
    free(valloc(MARK));
    CHECK(!posix_memalign(&block, 64, MARK) && malloc_usable_size(block) >= MARK);
    free(block);
    operator delete(operator new(MARK));
    operator delete (operator new(MARK), size_t{MARK});
    operator delete[](operator new[](MARK));
    operator delete(operator new(MARK, std::nothrow), std::nothrow);
    operator delete(operator new(MARK, wide), wide);
    operator delete[](operator new[](MARK, wide), size_t{MARK}, wide);

    // Debian's mimalloc is built as C and aborts here by itself.
    if (!strstr(program_invocation_name, "mimalloc")) {
        std::set_new_handler([] { handler_ran = true, std::set_new_handler(nullptr); });
        try {
            block = operator new(size_t(argc) << 62);
            CHECK(false);
        } catch (const std::bad_alloc &) {
            CHECK(handler_ran);
        }
    }
    free(mark());
}
