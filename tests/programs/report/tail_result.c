/* A helper that is named like an allocator loses its scratch copy. Its result comes from a tail
 * call, whose stack does not show the helper. */
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

char *volatile result;

__attribute__((noinline)) char *folder_alloc(const char *path)
{
    char *copy = strdup(path);    /* scratch */
    return strdup(dirname(copy)); /* NOLINT(clang-analyzer-unix.Malloc) */
}

#define USER(name, path)                      \
    __attribute__((noinline)) void name(void) \
    {                                         \
        result = folder_alloc(path);          \
        free(result);                         \
        result = NULL;                        \
    }

USER(one, "/a/b")
USER(two, "/ab/cd")
USER(three, "/abc/def")
USER(four, "/abcd/efgh")
USER(five, "/abcde/fghij")

int main(void)
{
    one();
    two();
    three();
    four();
    five();
}
