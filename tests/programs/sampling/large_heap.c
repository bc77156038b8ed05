/* Keeps more large blocks than the table of samples has room for. */
#include "tests/programs/sampling/keep.h"

KEEP_FUNCTION(keep_large, 32 << 10)

int main(void)
{
    for (int i = 0; i < 45000; i++)
        keep_large();
    return 0;
}
