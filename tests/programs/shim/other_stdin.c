/* Assigns to stdin, and reads it through the C library and through what dlsym finds. */
#include <dlfcn.h>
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
    printf("%c %c\n", first, fgetc(*(FILE **)dlsym(RTLD_DEFAULT, "stdin")));
    return 0;
}
