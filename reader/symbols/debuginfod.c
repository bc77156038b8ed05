#include "reader/symbols/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <glib.h>
#include <unistd.h>

/* Loaded only on demand: it brings curl and a TLS library, which would slow every start. */
static struct {
    void *(*begin)(void);
    int (*find_debuginfo)(void *client, const char *build_id, int length, char **path);
    void (*end)(void *client);
} library;

static void *load_library(void *unused)
{
    (void)unused;
    void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return NULL;
    library.begin = dlsym(handle, "debuginfod_begin");
    library.find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
    library.end = dlsym(handle, "debuginfod_end");
    return library.begin && library.find_debuginfo && library.end ? handle : NULL;
}

char *debuginfod_fetch(const char *build_id, const char **problem)
{
    static GOnce loaded = G_ONCE_INIT;
    const char *servers = g_getenv("DEBUGINFOD_URLS");
    if (!servers || !servers[strspn(servers, " ")])
        return NULL;
    void *client = g_once(&loaded, load_library, NULL) ? library.begin() : NULL;
    if (!client) {
        *problem = "libdebuginfod.so.1 is not installed";
        return NULL;
    }

    char *path = NULL;
    int result = library.find_debuginfo(client, build_id, 0 /* it is text */, &path);
    library.end(client);
    if (result >= 0) {
        close(result);
        return path;
    }
    if (result != -ENOENT)
        *problem = g_strerror(-result);
    return NULL;
}
