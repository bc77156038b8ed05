/* One thread loads and closes ./plugin.so again and again, while another allocates and so is the
 * first to notice some of the loads. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_bool done;

static void *reload(void *unused)
{
    for (int i = 0; i < 15000; i++) {
        void *plugin = dlopen("./plugin.so", RTLD_NOW);
        if (!plugin || dlclose(plugin) != 0)
            abort();
    }
    done = 1;
    return unused;
}

int main(void)
{
    static void *volatile block;
    pthread_t thread;
    if (pthread_create(&thread, NULL, reload, NULL) != 0)
        return EXIT_FAILURE;
    while (!done)
        free(block = malloc(1));
    return pthread_join(thread, NULL);
}
