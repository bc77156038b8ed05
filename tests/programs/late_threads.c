/* Needs libpthread only through a plugin, which is this file again. It prints how many threads ran.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 200, MARKED_SIZE = 7744 };

#ifdef PLUGIN
static void *work(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "late");
    return malloc(MARKED_SIZE);
}

int run_threads(void)
{
    int count = 0;
    for (pthread_t thread; count < THREADS; count++)
        if (pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL))
            break;
    return count;
}
#else
/* As libselinux does. */
#pragma weak pthread_key_create

int main(int argc, char **argv)
{
    pthread_key_t key;
    if (pthread_key_create && pthread_key_create(&key, NULL) == 0)
        puts("has keys");
    void *plugin = dlopen(argv[argc - 1], RTLD_NOW);
    if (!plugin)
        return 1;
    printf("%d\n", ((int (*)(void))dlsym(plugin, "run_threads"))());
    return dlclose(plugin);
}
#endif
