/* A loop that allocates what could live on the stack.
 *
 * count_word() makes 30,000 copies of 16 bytes and frees each at once: the most allocations, and
 * all the temporary ones. load_page() makes only 100, but of 64 KiB each: the most bytes. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PAGES = 100, PAGE_SIZE = 64 << 10, WORDS_PER_PAGE = 300, WORD_SIZE = 16 };

static char *load_page(int number)
{
    char *page = malloc(PAGE_SIZE);
    if (!page)
        abort();
    return memset(page, number % 2 ? 'a' : 'B', PAGE_SIZE);
}

static int count_word(const char *word)
{
    char *lower = malloc(WORD_SIZE);
    if (!lower)
        abort();
    for (int i = 0; i < WORD_SIZE; i++)
        lower[i] = (char)tolower(word[i]);
    int found = memchr(lower, 'b', WORD_SIZE) != NULL;
    free(lower);
    return found;
}

int main(void)
{
    int found = 0;
    for (int number = 0; number < PAGES; number++) {
        char *page = load_page(number);
        for (int word = 0; word < WORDS_PER_PAGE; word++)
            found += count_word(page + word * WORD_SIZE);
        free(page);
    }
    fprintf(stderr, "found %d words\n", found);
    return 0;
}
