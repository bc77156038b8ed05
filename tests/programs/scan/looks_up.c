/* Uses dlsym, for which libtrace.so changes pages of the C library's symbols. A child then loses a
 * block whose address is left only in freed memory. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile *volatile holder;

static __attribute__((noinline)) void lose(void)
{
    holder = malloc(64);
    holder[4] = malloc(100);
    free((void *)holder);
    holder = NULL;
}

int main(void)
{
    if (!dlsym(RTLD_DEFAULT, "getpid"))
        return 1;
    if (!fork())
        lose();
    wait(NULL);
    return 0;
}
