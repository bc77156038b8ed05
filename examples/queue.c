/* Two producers hand messages to a consumer, so each is freed by another thread than made it.
 *
 * Each producer allocates 10,000 messages of 1000 bytes, and the consumer frees all 20,000. The
 * few other blocks are libc's: one for each new thread. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

enum { PRODUCERS = 2, MESSAGES = 10000, MESSAGE_SIZE = 1000, CAPACITY = 64 };

static struct {
    pthread_mutex_t lock;
    sem_t free_slots, full_slots;
    void *slots[CAPACITY];
    unsigned pushed, popped;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void push(void *message)
{
    sem_wait(&queue.free_slots);
    pthread_mutex_lock(&queue.lock);
    queue.slots[queue.pushed++ % CAPACITY] = message;
    pthread_mutex_unlock(&queue.lock);
    sem_post(&queue.full_slots);
}

/* Needs no lock, as there is one consumer. */
static void *pop(void)
{
    sem_wait(&queue.full_slots);
    void *message = queue.slots[queue.popped++ % CAPACITY];
    sem_post(&queue.free_slots);
    return message;
}

static void *produce(void *name)
{
    pthread_setname_np(pthread_self(), name);
    for (int i = 0; i < MESSAGES; i++)
        push(calloc(1, MESSAGE_SIZE));
    return NULL;
}

static void *consume(void *name)
{
    pthread_setname_np(pthread_self(), name);
    for (int i = 0; i < PRODUCERS * MESSAGES; i++)
        free(pop());
    return NULL;
}

static pthread_t start(void *(*routine)(void *), char *name)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, routine, name) != 0)
        abort();
    return thread;
}

int main(void)
{
    sem_init(&queue.free_slots, 0, CAPACITY);
    sem_init(&queue.full_slots, 0, 0);
    pthread_t threads[PRODUCERS + 1];
    threads[0] = start(consume, "consumer");
    for (int i = 1; i <= PRODUCERS; i++)
        threads[i] = start(produce, "producer");
    for (int i = 0; i <= PRODUCERS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
