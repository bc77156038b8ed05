/* Prints the first word that its first argument expands to, with LD_PRELOAD "kept" or "dropped". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wordexp.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    if (strcmp(argv[2], "dropped") == 0)
        unsetenv("LD_PRELOAD");
    wordexp_t words;
    if (wordexp(argv[1], &words, 0) != 0)
        return 1;
    puts(words.we_wordv[0]);
    wordfree(&words);
    return 0;
}
