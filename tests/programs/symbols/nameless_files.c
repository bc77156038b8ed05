/* nameless_files FIRST SECOND: loads each plugin from a memfd with one name and time, and allocates
 * 7001 and 7002 bytes from them. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        int fd = memfd_create("plugin.so", 0);
        sendfile(fd, open(argv[i], O_RDONLY), NULL, INT_MAX);
        futimens(fd, (struct timespec[]){{.tv_sec = 1}, {.tv_sec = 1}});
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        void *plugin = dlopen(path, RTLD_NOW);
        if (!plugin)
            return 1;
        ((void (*)(size_t))dlsym(plugin, "plugin_entry"))(7000 + (size_t)i);
        dlclose(plugin);
        close(fd);
    }
}
