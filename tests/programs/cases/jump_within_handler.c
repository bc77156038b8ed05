/* A handler interrupts the allocator, jumps within itself, and returns there. */
// plugin: libinterrupted.so -DPLUGIN
// flags: -Wl,--no-as-needed -linterrupted
// expect: allocations=12 live_blocks=0
#include "case.h"

#include <dlfcn.h>
#include <malloc.h>
#include <setjmp.h>
#include <signal.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__libc_malloc(size_t size);

#ifdef PLUGIN
void *memalign(size_t alignment, size_t size)
{
    void *(*real)(size_t, size_t) = dlsym(RTLD_NEXT, "memalign");
    CHECK(!raise(SIGUSR1));
    return real(alignment, size);
}
#else
static void jump_within(int number)
{
    jmp_buf here;
    if (!_setjmp(here))
        _longjmp(here, number);
}

int main(void)
{
    signal(SIGUSR1, jump_within);
    free(memalign(64, MARK));
    free(mark());
    for (int i = 0; i < 10; i++)
        free(__libc_malloc(MARK));
}
#endif
