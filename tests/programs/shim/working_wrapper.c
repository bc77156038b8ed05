/* A library that wraps malloc beside its real work, in which it loses a marked block and a mapping.
 * With -DPROGRAM, its user. */
void *work_with_malloc(void);

#ifdef PROGRAM
int main(void)
{
    return !work_with_malloc();
}
#else
#include "tests/programs/cases/case.h"

#include <dlfcn.h>
#include <sys/mman.h>

void *malloc(size_t size)
{
    return ((void *(*)(size_t))dlsym(RTLD_NEXT, "malloc"))(size);
}

void *work_with_malloc(void)
{
    static void *volatile lost;
    lost = malloc(MARK);
    lost = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return lost;
}
#endif
