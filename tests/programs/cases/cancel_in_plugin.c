/* A C program loads C++ code that uses new, throws, exits a thread and is cancelled: destructors
 * must run. */
// plugin: libcxx.so -DPLUGIN -x c++
// expect: allocations=3 live_blocks=0
#include "case.h"

#include <dlfcn.h>

#ifdef PLUGIN
#include <new>

struct Guard {
    void *block = operator new(MARK);
    ~Guard()
    {
        operator delete(block);
    }
};

extern "C" void *run(void *cancelled)
{
    try {
        if (!cancelled) {
            Guard thrown_past;
            operator delete(operator new (size_t{1} << 62));
            CHECK(false);
        }
    } catch (const std::bad_alloc &) {
    }
    Guard guard;
    if (!cancelled)
        pthread_exit(NULL);
    for (;;)
        pause();
}
#else
int main(void)
{
    void *plugin = dlopen("libcxx.so", RTLD_NOW), *result;
    pthread_t thread;
    CHECK(plugin);
    void *(*run)(void *) = (void *(*)(void *))dlsym(plugin, "run");
    CHECK(!pthread_create(&thread, NULL, run, NULL) && !pthread_join(thread, NULL));
    CHECK(!pthread_create(&thread, NULL, run, &thread) && !pthread_cancel(thread));
    CHECK(!pthread_join(thread, &result) && result == PTHREAD_CANCELED);
}
#endif
