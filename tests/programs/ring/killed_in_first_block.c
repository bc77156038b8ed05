/* Leaks from two lines, and is killed before its ring's block has a checksum. */
#include <signal.h>
#include <stdlib.h>

int main(void)
{
    static void *volatile kept;
    for (int i = 0; i < 50; i++) {
        kept = malloc(24);
        kept = malloc(7744);
    }
    return raise(SIGKILL) || !kept;
}
