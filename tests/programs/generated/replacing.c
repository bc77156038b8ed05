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

#ifdef AS_JVM
void *gHotSpotVMStructs; /* NOLINT(readability-identifier-naming) */

/* As the JVM does, it lists only the code that is there at the end. */
static void replace_and_list(FILE *map, char *page)
{
    run(memcpy(page, code, sizeof code), 7001);
    memset(page, 0x90, 32);
    run(memcpy(page + 32, code, sizeof code), 7002);
    fprintf(map, "%lx 40 void Later.method(int)\n", (unsigned long)page);
    exit(fclose(map));
}
#endif

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    /* A map may have lines that say nothing of use. */
    fprintf(map, "\nnot a line\nffffffffffffffff 2 wraps\n0 7fffffffffff everything\n%5000d\n", 1);
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#ifdef AS_JVM
    replace_and_list(map, page);
#endif
    for (volatile int i = 0; i < 2; i++) {
        memcpy(page, code, sizeof code);
        fprintf(map, i ? "0x%lx 0x%zx %s\r\n" : "%lx %zx %s\n", (unsigned long)page, sizeof code,
                i ? "second one" : "first");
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
