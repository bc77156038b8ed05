/* Obeys a command on each line of stdin, and answers with a pid. With -DJEMALLOC and the like, it
 * also uses that allocator's own functions, whose names have PREFIX before them. */
#include "tests/programs/cases/case.h"

#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>

#ifndef PREFIX
#define PREFIX
#endif
#define JOINED(prefix, name) prefix##name
#define PREFIXED(prefix, name) JOINED(prefix, name)
#define OWN(name) PREFIXED(PREFIX, name)

#if defined(JEMALLOC)
void *OWN(mallocx)(size_t size, int flags);
void OWN(sdallocx)(void *block, size_t size, int flags);
#define OWN_PAIR() OWN(sdallocx)(OWN(mallocx)(MARK, 0), MARK, 0)
#elif defined(MIMALLOC)
void *mi_zalloc_aligned(size_t size, size_t alignment);
void mi_free_size(void *block, size_t size);
void *mi_heap_new(void), *mi_heap_malloc(void *heap, size_t size), mi_heap_destroy(void *heap);

static void fill_and_destroy_heap(void)
{
    void *heap = mi_heap_new();
    CHECK(mi_heap_malloc(heap, MARK) && mi_heap_malloc(heap, MARK));
    mi_heap_destroy(heap);
}

#define OWN_PAIR() mi_free_size(mi_zalloc_aligned(MARK, 64), MARK)
#elif defined(TCMALLOC)
void *tc_newarray(size_t size);
void tc_deletearray(void *block);
#define OWN_PAIR() tc_deletearray(tc_newarray(MARK))
#else
#define OWN_PAIR() free(mark())
#endif

/* Taken before any tracer came. */
static void (*volatile release)(void *) = free;
static void *volatile old_block, *volatile kept;

static KEEP void leak(void)
{
    kept = mark();
    NO_TAIL_CALL();
}

/* Eight marked blocks, all freed. */
static void use_every_function(void)
{
    void *aligned;
    CHECK(!posix_memalign(&aligned, 16, MARK));
    release(aligned);
    release(mark());
    free(calloc(MARK / 8, 8));
    free(realloc(realloc(NULL, MARK), MARK / 2));
    free(reallocarray(malloc(1), MARK / 8, 8));
    free(memalign(8, MARK));
    free(aligned_alloc(64, MARK));
    OWN_PAIR();
}

static void *fill_cache(void *unused)
{
    for (int i = 0; i < 5; i++)
        free(malloc(100 + i * 16));
    return mark_once(unused);
}

static void load(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY);
    CHECK(library);
    void *(*work)(void) = dlsym(library, "work");
    CHECK(work && work() && !dlclose(library));
}

static pid_t obey(const char *command)
{
    if (strcmp(command, "leak") == 0)
        leak();
    else if (strcmp(command, "every") == 0)
        use_every_function();
    else if (strcmp(command, "free old") == 0)
        free(old_block);
    else if (strcmp(command, "hang on old") == 0)
        *(void **)old_block = mark();
    else if (strcmp(command, "map") == 0)
        CHECK(mmap(NULL, 3 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    else if (strcmp(command, "thread") == 0)
        run_in_thread(fill_cache);
    else if (strcmp(command, "child") == 0)
        run_in_child(leak);
    else if (strncmp(command, "load ", 5) == 0)
        load(command + 5);
#ifdef MIMALLOC
    else if (strcmp(command, "heap") == 0)
        fill_and_destroy_heap();
#endif
    return getpid();
}

/* obedient [FOLDER]: also makes that its root. */
int main(int argc, char **argv)
{
    char command[4096];
    old_block = mark();
    CHECK(argc < 2 || (!chroot(argv[1]) && !chdir("/")));
    while (fgets(command, sizeof command, stdin)) {
        command[strcspn(command, "\n")] = '\0';
        printf("%d\n", obey(command));
        fflush(stdout);
    }
    puts("intact");
}
