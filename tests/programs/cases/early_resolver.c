/* IFUNC resolvers call hooked functions before the tracer has been relocated, or has its
 * thread-local storage. */
// plugin: libresolving.so -DPLUGIN
// flags: -Wl,--no-as-needed -lresolving
// expect: allocations=14 live_blocks=3 threads=1
#include "case.h"

#include <dlfcn.h>
#include <malloc.h>
#include <setjmp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Six marked blocks, of which one stays. */
static void *(*call_hooks(void))(void)
{
    jmp_buf here;
    void *aligned = NULL;
    if (!_setjmp(here))
        _longjmp(here, 1);
    free(calloc(MARK, 1));
    free(realloc(malloc(1), MARK));
    free(reallocarray(malloc(1), MARK, 1));
    free(memalign(64, MARK));
    bool worked = !posix_memalign(&aligned, 64, MARK) && malloc(MARK) && syscall(SYS_getpid) > 0 &&
                  prctl(PR_GET_DUMPABLE) >= 0;
    free(aligned);
    return worked ? mark : NULL;
}

__attribute__((used)) static void *(*resolve(void))(void)
{
    return call_hooks();
}

__attribute__((ifunc("resolve"))) static void *chosen(void);

#ifdef PLUGIN
void *call_chosen(void)
{
    return chosen();
}
#else
void *call_chosen(void);

int main(void)
{
    free(call_chosen());
    return !chosen();
}
#endif
