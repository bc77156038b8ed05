// runtime_uses USE [leak]: uses one part of a runtime 20 times. With `leak`, it never gives back
// what it got. Built with -O2, the tasks and the thread's function end in tail calls.
#include <dlfcn.h>
#include <iconv.h>
#include <locale.h>
#include <pthread.h>
#include <pwd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <iostream>
#include <locale>
#include <map>
#include <sstream>
#include <string>
#include <thread>

// From omp.h, which only some compilers have.
extern "C" void *omp_alloc(size_t size, size_t allocator);

enum { TIMES = 20, DEFAULT_ALLOCATOR = 1 };

static bool leaks;
static const char *volatile text = "seven b";

static void use_locale()
{
    alignas(std::locale) char room[sizeof(std::locale)];
    auto *locale = new (room) std::locale("C.UTF-8");
    std::ostringstream stream;
    stream.imbue(*locale);
    stream << 1234.5;
    if (!leaks)
        locale->~locale();
}

// Each of the calls has a stack of its own.
template <int count> __attribute__((noinline)) static void use_locales_apart()
{
    use_locale();
    if constexpr (count > 1)
        use_locales_apart<count - 1>();
    text = text;
}

static void use_global_locale()
{
    std::locale::global(std::locale("C.UTF-8"));
    std::cout.imbue(std::locale("C.UTF-8"));
    std::cout << 1234.5 << std::endl;
}

static void use_libc()
{
    setlocale(LC_ALL, "C.UTF-8");
    setenv("NAME", text, 1);
    time_t now = time(nullptr);
    printf("%p %p %ls\n", (void *)getpwnam("root"), (void *)localtime(&now), L"wide");
    dlopen("libresolv.so.2", RTLD_NOW);
    std::thread([] {}).join();
}

static void use_newlocale()
{
    locale_t locale = newlocale(LC_ALL_MASK, "C.UTF-8", nullptr);
    if (!leaks)
        freelocale(locale);
}

static void use_iconv()
{
    iconv_t converter = iconv_open("UTF-16LE", "UTF-8");
    if (!leaks)
        iconv_close(converter);
}

static void *copy_text(void *)
{
    return strdup(text);
}

static void use_thread_result()
{
    pthread_t thread;
    void *result;
    pthread_create(&thread, nullptr, copy_text, nullptr);
    pthread_join(thread, &result);
    if (!leaks)
        free(result);
}

#pragma GCC diagnostic ignored "-Wunused-result"

// Blocks from malloc itself are told by their number, so chance must not share them out.
template <int way> static void use_tasks()
{
#pragma omp parallel num_threads(way == 1 ? 1 : 2)
#pragma omp single nowait
#pragma omp task
    if (leaks && way == 0)
        strdup(text);
    else if (leaks && way == 1)
        malloc(100);
    else if (leaks)
        omp_alloc(100, DEFAULT_ALLOCATOR);
}

// The library's constructor ends in a tail call too.
static void use_plugin()
{
    if (leaks)
        dlclose(dlopen(getenv("PLUGIN"), RTLD_NOW));
}

int main(int argc, char **argv)
{
    const std::map<std::string, void (*)()> uses = {
        {"locale", use_locale},
        {"global_locale", use_global_locale},
        {"libc", use_libc},
        {"newlocale", use_newlocale},
        {"iconv", use_iconv},
        {"thread_result", use_thread_result},
        {"task_strdup", use_tasks<0>},
        {"task_malloc", use_tasks<1>},
        {"task_omp_alloc", use_tasks<2>},
        {"plugin", use_plugin},
    };
    leaks = argc > 2;
    if (strcmp(argv[1], "locales_apart") == 0)
        use_locales_apart<TIMES>();
    else
        for (volatile int i = 0; i < TIMES; i = i + 1)
            uses.at(argv[1])();
    return 0;
}
