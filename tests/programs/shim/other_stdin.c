/* Assigns to stdin, and reads it through the C library and through what dlsym finds. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>

int main(void)
{
    static char text[] = "xx";
    if (fileno(stdin) != 0)
        return 1;
    stdin = fmemopen(text, 2, "r");
    char first = 0;
    if (scanf("%c", &first) != 1)
        return 1;
    bool is_own = dlsym(dlopen("libc.so.6", RTLD_NOW), "stdin") == &stdin;
    printf("%c %c %s\n", first, fgetc(*(FILE **)dlsym(RTLD_DEFAULT, "stdin")),
           is_own ? "own" : "copy");
    return 0;
}
