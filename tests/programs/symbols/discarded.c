/* With --gc-sections, the lines of unused() stay in the DWARF at addresses that main() has too. */
#include <stdlib.h>

#define TEN(text) text text text text text text text text text text

void unused(void)
{
    __asm__ volatile(TEN(TEN(TEN(".loc 1 1\n nop\n nop\n nop\n nop\n nop\n nop\n"))));
}

int main(void)
{
    free(malloc(1)); /* in main */
    return 0;
}
