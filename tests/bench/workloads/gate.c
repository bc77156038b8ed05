/* Preloaded, it holds a program just before main: it writes a line, and waits for one. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

typedef int starter(void *main, int argc, char **argv, void *init, void *fini, void *loader_fini,
                    void *stack_end);
starter start_late __asm__("__libc_start_main");

int start_late(void *main, int argc, char **argv, void *init, void *fini, void *loader_fini,
               void *stack_end)
{
    char line;
    if (write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &line, 1) < 0)
        abort();
    starter *next = dlsym(RTLD_NEXT, "__libc_start_main");
    return next(main, argc, argv, init, fini, loader_fini, stack_end);
}
