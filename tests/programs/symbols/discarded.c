/* With --gc-sections, the lines of unused() stay in the DWARF at addresses that main() has too. */
#include <stdlib.h>

#define TEN(code) code code code code code code code code code code

static volatile int counter;

void unused(void)
{
    TEN(TEN(TEN(counter++; counter--;)))
}

int main(void)
{
    free(malloc(1)); /* in main */
    return counter;
}
