/* looking_up LIBRARY FUNCTION [VERSION]: allocates a marked block through a function that it finds
 * by name, and another that it frees likewise. With a version, the library is not asked. */
#include "tests/programs/cases/case.h"

#include <dlfcn.h>

static void *find(char **argv, const char *name)
{
    void *found =
        argv[3] ? dlvsym(RTLD_DEFAULT, name, argv[3]) : dlsym(dlopen(argv[1], RTLD_NOW), name);
    CHECK(found);
    return found;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    void *(*allocate)(size_t) = find(argv, argv[2]);
    CHECK(allocate(MARK));
    if (strcmp(argv[2], "malloc") == 0)
        ((void (*)(void *))find(argv, "free"))(allocate(MARK));
    return 0;
}
