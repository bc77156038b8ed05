/* A parent and its child each touch one half of a shared mapping of 64 MiB, and keep it a while. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HALF = 32 << 20 };

int main(void)
{
    char *shared =
        mmap(NULL, (size_t)2 * HALF, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    memset(child ? shared : shared + HALF, 1, HALF);
    for (int i = 0; i < 50; i++) {
        usleep(20000);
        free(malloc(1 << 16));
    }
    wait(NULL);
    return 0;
}
