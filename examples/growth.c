/* A server whose history grows without bound, but is freed at shutdown, so nothing leaks.
 *
 * Each of 400 requests takes about a millisecond and adds 1 KiB in remember(): about 1 MiB a
 * second. The cache is much larger, but it is full after 16 requests. */
#include <stdlib.h>
#include <unistd.h>

enum { REQUESTS = 400, REQUEST_US = 1000, CACHE_SLOTS = 16, CACHED_SIZE = 64 << 10 };

struct entry {
    struct entry *older;
    char text[1024 - sizeof(struct entry *)];
};

static struct entry *history;
static void *cache[CACHE_SLOTS];

static void remember(void)
{
    struct entry *entry = calloc(1, sizeof *entry);
    if (!entry)
        abort();
    entry->older = history;
    history = entry;
}

static void cache_reply(int request)
{
    free(cache[request % CACHE_SLOTS]);
    cache[request % CACHE_SLOTS] = malloc(CACHED_SIZE);
}

static void shut_down(void)
{
    for (int slot = 0; slot < CACHE_SLOTS; slot++)
        free(cache[slot]);
    while (history) {
        struct entry *older = history->older;
        free(history);
        history = older;
    }
}

int main(void)
{
    for (int request = 0; request < REQUESTS; request++) {
        remember();
        cache_reply(request);
        usleep(REQUEST_US);
    }
    shut_down();
    return 0;
}
