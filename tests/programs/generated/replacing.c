/* replacing [late | linger]: runs two functions, one after the other at the same address, which
 * allocate 7001 and 7002 bytes. It lists each in its perf map first or, if late, both at its end.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void *generated(size_t size, void *(*allocate)(size_t));

/* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};

static __attribute__((noinline)) void run(generated *function, size_t size)
{
    for (int i = 0; i < 2000; i++)
        free(function(size, malloc));
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (volatile int i = 0; i < 2; i++) {
        memcpy(page, code, sizeof code);
        fprintf(map, "%lx %zx %s\n", (unsigned long)page, sizeof code, i ? "second one" : "first");
        if (strcmp(how, "late") != 0)
            fflush(map);
        run(page, 7001 + i);
    }
    fclose(map);
    if (strcmp(how, "linger") == 0) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    return 0;
}
