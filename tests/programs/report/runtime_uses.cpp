// runtime_uses USE [leak [TIMES]]: uses one part of a runtime 20 times. With `leak`, it never gives
// back what it got. Built with -O2, the tasks and the thread's function end in tail calls.
#include <dlfcn.h>
#include <iconv.h>
#include <locale.h>
#include <mntent.h>
#include <netdb.h>
#include <pthread.h>
#include <pwd.h>
#include <resolv.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <iostream>
#include <locale>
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

static void use_global_locale()
{
    std::locale::global(std::locale("C.UTF-8"));
    std::cout.imbue(std::locale("C.UTF-8"));
    std::cout << 1234.5 << std::endl;
}

struct commas : std::numpunct<char> {
    char do_decimal_point() const override
    {
        return ',';
    }
};

// The first locale goes, but its facets live on. Only the stream itself points to the second.
static void use_facet()
{
    std::streambuf *buffer = std::cout.rdbuf(nullptr);
    std::cout.imbue(std::locale(std::locale("C.UTF-8"), new commas));
    std::cout.rdbuf(buffer);
    std::cout << 1234.5 << std::endl;
}

// The locale that is kept and the one that is lost have the same stacks.
static void use_kept_and_lost()
{
    for (volatile int i = 0; i < 2; i = i + 1) {
        alignas(std::locale) char room[sizeof(std::locale)];
        auto *locale = new (room) std::locale("C.UTF-8");
        std::locale::global(*locale);
        if (!leaks || i)
            locale->~locale();
    }
}

// One child fills the caches of its parent's locale, one keeps its own, and one loses two.
static void use_forks()
{
    std::cout.imbue(std::locale("C.UTF-8"));
    for (int child = 0; child < 3; child++) {
        if (fork() == 0) {
            if (child == 0)
                std::cout << 1234.5 << std::endl;
            else if (child == 1)
                use_global_locale();
            for (volatile int i = 0; child == 2 && i < 2; i = i + 1)
                use_locale();
            _exit(0);
        }
        wait(nullptr);
    }
}

static void use_exec()
{
    use_global_locale();
    execl("/nonexistent", "nonexistent", nullptr);
    execl("/bin/true", "true", nullptr);
}

static void use_kill()
{
    use_global_locale();
    execl("/nonexistent", "nonexistent", nullptr);
    raise(SIGKILL);
}

// The search at the exit meets blocks that are being freed.
static void use_busy_threads()
{
    std::thread([] {
        for (;;)
            std::locale::global(std::locale("C.UTF-8"));
    }).detach();
    usleep(100);
}

static void use_addresses()
{
    addrinfo *found;
    if (getaddrinfo("localhost", "80", nullptr, &found) == 0 && !leaks)
        freeaddrinfo(found);
}

static void use_resolver()
{
    struct __res_state state = {};
    res_ninit(&state);
    if (!leaks)
        res_nclose(&state);
}

static void use_file()
{
    FILE *file = fopen("/dev/null", "r");
    if (!leaks)
        fclose(file);
}

// The stream's buffer takes the place of the list, and still has most of its pointers.
static void use_stale_pointers()
{
    enum { COUNT = BUFSIZ / 2 / sizeof(char *) };
    char *volatile *list = new char *[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        list[i] = strdup(text);
    for (size_t i = 0; i < COUNT && !leaks; i++)
        free(list[i]);
    delete[] list;
    putchar('\n');
}

static void use_libc()
{
    setlocale(LC_ALL, "C.UTF-8");
    setenv("NAME", text, 1);
    putenv(const_cast<char *>("OTHER=1"));
    for (int i = 0; i < 4; i++) {
        setenv("NAME", std::to_string(i).c_str(), 1);
        at_quick_exit(abort);
    }
    FILE *mounts = setmntent("/proc/mounts", "r");
    getmntent(mounts);
    endmntent(mounts);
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

template <int way> static void use_tasks()
{
#pragma omp parallel num_threads(2)
#pragma omp single nowait
#pragma omp task
    if (leaks && way == 0)
        strdup(text);
    else if (leaks && way == 1)
        malloc(100);
    else if (leaks)
        omp_alloc(100, DEFAULT_ALLOCATOR);
}

static void use_region()
{
#pragma omp parallel num_threads(2)
    if (leaks)
        malloc(100);
}

// The library's constructor ends in a tail call too.
static void use_plugin()
{
    if (leaks)
        dlclose(dlopen(getenv("PLUGIN"), RTLD_NOW));
}

int main(int argc, char **argv)
{
    const std::pair<std::string_view, void (*)()> uses[] = {
        {"locale", use_locale},
        {"global_locale", use_global_locale},
        {"facet", use_facet},
        {"kept_and_lost", use_kept_and_lost},
        {"forks", use_forks},
        {"exec", use_exec},
        {"kill", use_kill},
        {"busy_threads", use_busy_threads},
        {"addresses", use_addresses},
        {"resolver", use_resolver},
        {"file", use_file},
        {"stale_pointers", use_stale_pointers},
        {"region", use_region},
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
    for (volatile int left = argc > 3 ? atoi(argv[3]) : TIMES; left; left = left - 1)
        for (const auto &[name, use] : uses)
            if (name == argv[1])
                use();
    return 0;
}
