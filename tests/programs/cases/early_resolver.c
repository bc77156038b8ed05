/* A library's IFUNC resolver makes a system call before the tracer has been relocated. */
// plugin: libresolving.so -DPLUGIN
// flags: -Wl,--no-as-needed -lresolving
// expect: allocations=1 live_blocks=1
#include "case.h"

#include <sys/syscall.h>

#ifdef PLUGIN
__attribute__((used)) static void *(*resolve(void))(void)
{
    return syscall(SYS_getpid) > 0 ? mark : NULL;
}

__attribute__((ifunc("resolve"))) static void *chosen(void);

void *call_chosen(void)
{
    return chosen();
}
#else
void *call_chosen(void);

int main(void)
{
    return !call_chosen();
}
#endif
