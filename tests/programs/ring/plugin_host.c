/* usage: plugin_host PLUGIN
 * Loads, calls and unloads it twice. */
#include <dlfcn.h>

#include "tests/programs/ring/check.h"

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    for (int i = 0; i < 2; i++) {
        void *plugin = dlopen(argv[1], RTLD_NOW);
        CHECK(plugin);
        void (*work)(void) = dlsym(plugin, "plugin_work");
        work();
        CHECK(dlclose(plugin) == 0);
        free(malloc(7001));
    }
    return 0;
}
