/* bypassing HOW LIBRARY: loads the library in that way, and has it allocate. */
#include "tests/programs/cases/case.h"

#include <dlfcn.h>

#if defined(PLUGIN)
void *ALLOCATE(size_t size);

void *work(void)
{
    return ALLOCATE(MARK);
}
#elif defined(IDLE_PLUGIN)
void *work(void)
{
    return strdup("through the C library");
}
#else
static void *(*work)(void);

static void work_in_child(void)
{
    CHECK(work());
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int flags = RTLD_LAZY | (strcmp(argv[1], "deep") == 0 ? RTLD_DEEPBIND : 0);
    void *library = strcmp(argv[1], "namespace") == 0 ? dlmopen(LM_ID_NEWLM, argv[2], flags)
                                                      : dlopen(argv[2], flags);
    CHECK(library && (work = dlsym(library, "work")));
    run_in_child(work_in_child);
    /* Nothing is left to be found out at the end. */
    CHECK(work() && !raise(SIGKILL));
}
#endif
