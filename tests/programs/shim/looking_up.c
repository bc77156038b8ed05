/* looking_up LIBRARY FUNCTION [VERSION]: allocates a marked block through a function that it finds
 * by name, and with malloc another that it frees likewise. The library "-" stands for all. With
 * ONLY_PROBE set, it calls only what it is linked to. */
#include "tests/programs/cases/case.h"

#include <dlfcn.h>

static void *find(char **argv, const char *name)
{
    void *library = strcmp(argv[1], "-") == 0 ? RTLD_DEFAULT : dlopen(argv[1], RTLD_NOW);
    void *found = argv[3] ? dlvsym(library, name, argv[3]) : dlsym(library, name);
    CHECK(found);
    return found;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    void *(*allocate)(size_t, int flags) = find(argv, argv[2]);
    if (getenv("ONLY_PROBE")) {
        free(realloc(calloc(1, 1), 1 << 20));
        free(strdup(argv[1]));
        free(aligned_alloc(64, 64));
        free(malloc(MARK));
        return 0;
    }
    CHECK(allocate(MARK, 0));
    if (strcmp(argv[2], "malloc") == 0)
        ((void (*)(void *))find(argv, "free"))(allocate(MARK, 0));
    return 0;
}
