/* libc loads and unloads iconv's modules without dlclose, while other threads start and allocate.
 */
// flags: -pthread
// expect: allocations=1 live_blocks=0
#include "case.h"

#include <iconv.h>
#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 6, CONVERTERS = 3000 };

static atomic_bool is_over;

static void *allocate(void *unused)
{
    for (int i = 0; i < 100; i++) {
        void *volatile block = malloc(100);
        free(block);
    }
    return unused;
}

static void *start_threads(void *unused)
{
    while (!is_over) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, allocate, NULL) && !pthread_join(thread, NULL));
    }
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, start_threads, NULL));
    for (int i = 0; i < CONVERTERS; i++) {
        char name[] = "ISO-8859-2";
        name[sizeof name - 2] += i % 8;
        iconv_t converter = iconv_open(name, "UTF-8");
        CHECK((intptr_t)converter != -1 && !iconv_close(converter));
    }
    is_over = true;
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_join(threads[i], NULL));
    free(mark());
}
