/* Plugins found through RUNPATH are unloaded; the next takes the same address with another frame
 * size. */
// plugin: libfirst.so -DPLUGIN=from_first -DFRAME=200
// plugin: libsecond.so -DPLUGIN=from_second -DFRAME=4000
// expect: allocations=20 live_blocks=20
// stack: 10 mark from_first use_plugin main
// stack: 10 mark from_second use_plugin main
#include "case.h"

#include <dlfcn.h>

#ifdef PLUGIN
void PLUGIN(void)
{
    char frame[FRAME];
    memset(frame, 0x5a, sizeof frame);
    mark();
    __asm__ volatile("" ::"r"(frame) : "memory");
}
#else
static KEEP void use_plugin(const char *file, const char *symbol)
{
    void *plugin = dlopen(file, RTLD_NOW);
    CHECK(plugin);
    ((void (*)(void))dlsym(plugin, symbol))();
    CHECK(!dlclose(plugin));
}

int main(void)
{
    for (int i = 0; i < 10; i++) {
        use_plugin("libfirst.so", "from_first");
        use_plugin("libsecond.so", "from_second");
    }
}
#endif
