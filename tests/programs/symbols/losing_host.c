/* losing_host WAY [linger]: loads ./plugin.so, makes it hard to find in that way, and allocates
 * 7001 bytes from it and 7002 itself. A number as the way reloads it so many times first. */
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

void *volatile own_block;

static void require(int holds)
{
    if (!holds)
        abort();
}

static void *call(void *plugin, size_t size)
{
    require(plugin != NULL);
    ((void (*)(size_t))dlsym(plugin, "plugin_entry"))(size);
    return plugin;
}

static void *load_from_memory(void)
{
    int fd = memfd_create("plugin.so", 0);
    require(sendfile(fd, open("plugin.so", O_RDONLY), NULL, INT_MAX) > 0);
    require(unlink("plugin.so") == 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return dlopen(path, RTLD_NOW);
}

/* Works on for long enough that the library looks at its files. */
static void serve(void)
{
    usleep(1100000);
    free(own_block = malloc(1));
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

/* A byte of padding in the file's header. */
static volatile char *first_page_byte(void *plugin)
{
    Dl_info found;
    require(dladdr(dlsym(plugin, "plugin_entry"), &found));
    return (char *)found.dli_fbase + EI_PAD;
}

static void write_to_first_page(void *plugin)
{
    void *page = (char *)first_page_byte(plugin) - EI_PAD;
    require(!mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC));
    *first_page_byte(plugin) = 1;
}

/* What tells that the program's mappings of its plugin are still as they were. */
static void print_mappings(void)
{
    char line[PATH_MAX + 128];
    FILE *maps = fopen("/proc/self/smaps", "r");
    for (int is_plugin = 0; fgets(line, sizeof line, maps);) {
        unsigned long start, end;
        /* NOLINTNEXTLINE(cert-err34-c) */
        if (sscanf(line, "%lx-%lx ", &start, &end) == 2)
            is_plugin = strstr(line, "/plugin.so") && printf("%lx", end - start);
        else if (is_plugin && strstr(line, "VmFlags:"))
            fputs(line, stdout);
    }
    fclose(maps);
}

static void *load_and_lose(const char *way)
{
    if (strcmp(way, "memfd") == 0)
        return load_from_memory();
    if (strstr(way, "made")) {
        int copy = open("made.so", O_WRONLY | O_CREAT, 0700);
        require(sendfile(copy, open("plugin.so", O_RDONLY), NULL, INT_MAX) > 0);
        require(close(copy) == 0 && rename("made.so", "plugin.so") == 0);
    }
    char absolute[PATH_MAX];
    require(realpath("plugin.so", absolute) != NULL);
    if (strstr(way, "flipped")) {
        char *name = strrchr(absolute, '/');
        snprintf(name, (size_t)(absolute + PATH_MAX - name), "/../current/plugin.so");
    }
    void *plugin = dlopen(strstr(way, "chdir") ? "./plugin.so" : absolute, RTLD_NOW);
    if (strstr(way, "used"))
        call(plugin, 1);
    if (strstr(way, "locked"))
        require(lockf(open("plugin.so", O_RDWR), F_LOCK, 0) == 0);
    if (strstr(way, "worker")) {
        if (fork() == 0)
            exit(call(plugin, 7003) == NULL);
        wait(NULL);
    }
    if (strstr(way, "threaded"))
        require(!pthread_create(&(pthread_t){0}, NULL, idle, NULL));
    if (strstr(way, "pinned"))
        require(!mlock((char *)first_page_byte(plugin), 1));
    if (strstr(way, "written"))
        write_to_first_page(plugin);
    if (strstr(way, "prefork")) {
        if (fork() != 0 && wait(NULL) > 0)
            raise(SIGKILL);
        call(plugin, 1);
    }
    if (strstr(way, "overwritten")) {
        call(plugin, 7001);
        own_block = malloc(7002);
        serve();
        require(sendfile(open("plugin.so", O_WRONLY | O_TRUNC), open("new_plugin.so", O_RDONLY),
                         NULL, INT_MAX) > 0);
    }
    for (const char *rest = way; (rest = strstr(rest, "aged")); rest++)
        serve();
    if (strstr(way, "overwritten")) /* it can no longer be called */
        raise(SIGKILL);
    if (strstr(way, "chdir"))
        require(chdir("/") == 0);
    if (strstr(way, "deleted"))
        require(unlink(absolute) == 0);
    if (strstr(way, "deployed"))
        require(rename("new_plugin.so", absolute) == 0 && rename("new_host", "losing_host") == 0);
    if (strstr(way, "moved"))
        require(mkdir("old", 0700) == 0 && rename("plugin.so", "old/plugin.so") == 0 &&
                rename("losing_host", "old/losing_host") == 0);
    if (strstr(way, "flipped"))
        require(symlink("next", "../link") == 0 && rename("../link", "../current") == 0);
    if (strstr(way, "renamed"))
        require(rename("../release", "../old") == 0 && rename("../next", "../release") == 0);
    if (strstr(way, "forked") && fork() != 0)
        exit(wait(NULL) < 0);
    return plugin;
}

/* Only another process can see this one's locks. */
static void require_lock(void)
{
    if (fork() == 0)
        _exit(lockf(open("plugin.so", O_RDWR), F_TEST, 0) == 0);
    int status;
    require(wait(&status) > 0 && status == 0);
}

int main(int argc, char **argv)
{
    for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
        dlclose(call(dlopen("./plugin.so", RTLD_NOW), 1));
    void *plugin = call(load_and_lose(argv[1]), 7001);
    own_block = malloc(7002);
    if (strstr(argv[1], "closed"))
        dlclose(plugin);
    if (strstr(argv[1], "cleaned"))
        require(unlink("plugin.so") == 0);
    if (strstr(argv[1], "served"))
        serve();
    if (strstr(argv[1], "locked"))
        require_lock();
    if (strstr(argv[1], "written"))
        require(*first_page_byte(plugin) == 1);
    if (strstr(argv[1], "listed"))
        print_mappings();
    if (strstr(argv[1], "killed"))
        raise(SIGKILL);
    if (argc > 2) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    return 0;
}
