/* A library allocates and starts a thread before any constructor of the tracer has run, and the
 * program has a getenv of its own that is not ready yet, as bash does. */
// plugin: libearly.so -DPLUGIN
// flags: -rdynamic -Wl,--no-as-needed -L. -learly
// expect: allocations=3 live_blocks=1
#include "case.h"

#include <dlfcn.h>

#ifdef PLUGIN
static void *worker(void *unused)
{
    (void)unused;
    return mark();
}

__attribute__((constructor)) static void start(void)
{
    pthread_t thread;
    void *block;
    free(NULL);
    CHECK(!dlsym(RTLD_DEFAULT, "no_such_symbol"));
    free(mark());
    CHECK(dlerror());
    CHECK(!pthread_create(&thread, NULL, worker, NULL) && !pthread_join(thread, &block));
    free(block);
    errno = 0;
}
#else
char *getenv(const char *name)
{
    (void)name;
    return NULL;
}

int main(void)
{
    CHECK(errno == 0 && !dlerror());
    mark();
}
#endif
