/* stacks CASE [libunwind]: runs one case, and prints how many stacks it has judged. */
#include <dlfcn.h>
#include <string.h>

#include "tests/walker/probe.h"

enum { DEFAULT_DEPTH = 256 };

static const struct test_case *find_case(const char *name)
{
    const struct test_case *groups[] = {frame_cases, foreign_cases, process_cases};
    for (size_t i = 0; i < sizeof groups / sizeof groups[0]; i++)
        for (const struct test_case *test = groups[i]; test->name; test++)
            if (strcmp(test->name, name) == 0)
                return test;
    return NULL;
}

int main(int argc, char **argv)
{
    const struct test_case *test = argc > 1 ? find_case(argv[1]) : NULL;
    REQUIRE(test);
    probe_start(DEFAULT_DEPTH);
    if (argc > 2) {
        void *library = dlopen(LIBUNWIND_NAME, RTLD_NOW);
        REQUIRE(strcmp(argv[2], "libunwind") == 0 && library);
        walker_use_libunwind(dlsym(library, "unw_backtrace"));
    }
    test->run();
    printf("%lu\n", probe_count());
    return 0;
}
