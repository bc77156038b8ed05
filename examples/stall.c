/* Serves 10,000 quick requests, and now and then drops a large cache.
 *
 * Each request allocates and frees 100 bytes. The cache is 64 MiB, all of it touched, so the kernel
 * has 16,384 pages to take back within each of the three calls to free() in drop_cache(). */
#include <stdlib.h>
#include <string.h>

enum { REQUESTS = 10000, REQUEST_SIZE = 100, CACHES = 3, CACHE_SIZE = 64 << 20 };

__attribute__((noinline)) static void serve_request(void)
{
    free(malloc(REQUEST_SIZE));
}

__attribute__((noinline)) static void drop_cache(char **cache)
{
    free(*cache);
    *cache = NULL;
}

int main(void)
{
    for (int i = 0; i < REQUESTS; i++)
        serve_request();
    for (int i = 0; i < CACHES; i++) {
        char *cache = malloc(CACHE_SIZE);
        if (!cache)
            return EXIT_FAILURE;
        memset(cache, 1, CACHE_SIZE);
        drop_cache(&cache);
    }
    return EXIT_SUCCESS;
}
