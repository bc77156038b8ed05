/* The loader's other ways, and its errors. */
// plugin: libplain.so -DPLUGIN
// scenario: other_namespace allocations=10 live_blocks=0
// scenario: character_sets allocations=20 live_blocks=0
// scenario: from_many_threads live_blocks=0 allocations=800
// scenario: pending_error allocations=3
// scenario: internal_names allocations=3 live_blocks=0
// scenario: closed_by_child allocations=2 live_blocks=0
#include "case.h"

#include <dlfcn.h>
#include <iconv.h>

#ifdef PLUGIN
static __thread char large[1 << 16];

void call_back(void (*function)(void))
{
    large[0]++;
    function();
    NO_TAIL_CALL();
}
#else
static void allocate(void)
{
    free(mark());
}

static void use_and_close(void *plugin)
{
    CHECK(plugin);
    ((void (*)(void (*)(void)))dlsym(plugin, "call_back"))(allocate);
    CHECK(!dlclose(plugin));
}

static void other_namespace(void)
{
    for (int i = 0; i < 10; i++)
        use_and_close(dlmopen(LM_ID_NEWLM, "libplain.so", RTLD_NOW));
}

/* The C library loads and unloads these by itself. */
static void character_sets(void)
{
    const char *const names[] = {"KOI8-R", "EUC-JP", "CP1252", "ISO-8859-7", "BIG5"};
    for (int i = 0; i < 20; i++) {
        iconv_t converter = iconv_open(names[i % 5], "UTF-8");
        REQUIRE(converter != (iconv_t)-1);
        allocate();
        CHECK(!iconv_close(converter));
    }
}

static void *load_repeatedly(void *unused)
{
    for (int i = 0; i < 200; i++)
        use_and_close(dlopen("libplain.so", RTLD_LAZY));
    return unused;
}

static void from_many_threads(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        CHECK(!pthread_create(&threads[i], NULL, load_repeatedly, NULL));
    for (int i = 0; i < 4; i++)
        CHECK(!pthread_join(threads[i], NULL));
}

static void pending_error(void)
{
    CHECK(!dlopen("libmissing.so", RTLD_NOW));
    allocate();
    run_in_thread(mark_once);
    run_in_child(allocate);
    const char *error = dlerror();
    CHECK(error && strstr(error, "libmissing.so") && !dlerror());
}

static void *opened_by_parent;

static void close_and_load_again(void)
{
    use_and_close(opened_by_parent);
    for (size_t size = 1000; size < 2000; size += 16)
        memset(malloc(size), 0xa5, size);
    use_and_close(dlopen("libplain.so", RTLD_NOW));
}

static void closed_by_child(void)
{
    opened_by_parent = dlopen("libplain.so", RTLD_NOW);
    run_in_child(close_and_load_again);
}

static void internal_names(void)
{
    void *(*libc_malloc)(size_t) = dlsym(RTLD_DEFAULT, "__libc_malloc");
    void *(*libc_realloc)(void *, size_t) = dlsym(RTLD_DEFAULT, "__libc_realloc");
    void (*libc_free)(void *) = dlsym(RTLD_DEFAULT, "__libc_free");
    free(libc_malloc(MARK));
    libc_free(libc_realloc(mark(), MARK));
}

RUN_SCENARIO(SCENARIO(other_namespace), SCENARIO(character_sets), SCENARIO(from_many_threads),
             SCENARIO(pending_error), SCENARIO(internal_names), SCENARIO(closed_by_child))
#endif
