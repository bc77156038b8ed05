/* A C program loads a plain C++ plugin, and one with an operator new and delete of its own. */
// plugin: libplain.so -DPLUGIN -x c++
// plugin: libown.so -DPLUGIN -DOWN_OPERATORS -x c++ -Wl,-z,lazy
// scenario: own_alone allocations=2 live_blocks=0
// scenario: own_bound_lazily allocations=2 live_blocks=0
// scenario: own_after_plain allocations=6 live_blocks=0
#include "case.h"

#include <dlfcn.h>

#ifdef PLUGIN
#include <new>

static int own_calls;

#ifdef OWN_OPERATORS
enum { EXPECTED_CALLS = 2 };

void *operator new(size_t size)
{
    own_calls++;
    return static_cast<char *>(malloc(size)) + 16;
}

void operator delete(void *block) noexcept
{
    own_calls++;
    free(static_cast<char *>(block) - 16);
}
#else
enum { EXPECTED_CALLS = 0 };
#endif

extern "C" void run(void)
{
    own_calls = 0;
    operator delete(operator new(MARK));
    CHECK(own_calls == EXPECTED_CALLS);
    /* Whether the runtime's forms lead to the plugin's depends on which was loaded first. */
    operator delete[](operator new[](MARK));
    printf("%d\n", own_calls);
}
#else
static void run_plugin(const char *file, int binding)
{
    void *plugin = dlopen(file, binding | RTLD_LOCAL);
    CHECK(plugin);
    ((void (*)(void))dlsym(plugin, "run"))();
}

static void own_alone(void)
{
    run_plugin("libown.so", RTLD_NOW);
}

static void own_bound_lazily(void)
{
    run_plugin("libown.so", RTLD_LAZY);
}

static void own_after_plain(void)
{
    run_plugin("libplain.so", RTLD_LAZY);
    run_plugin("libown.so", RTLD_NOW);
    run_plugin("libplain.so", RTLD_LAZY);
}

RUN_SCENARIO(SCENARIO(own_alone), SCENARIO(own_bound_lazily), SCENARIO(own_after_plain))
#endif
