/* A library whose constructor loses 8 bytes in a tail call, if built with -O2. */
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-result"

__attribute__((constructor)) static void start(void)
{
    strdup("seven b");
}
