/* usage: threads family | timer | crowd COUNT
 * Each thread makes one allocation, of 7001 bytes or more. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#include "tests/programs/ring/check.h"

enum { RUNNING_AT_ONCE = 100 };

static sem_t go, arrived;

static void *grandchild(void *unused)
{
    sem_wait(&go);
    free(malloc(7003));
    pthread_exit(unused);
}

static void *child(void *unused)
{
    pthread_t thread;
    prctl(PR_SET_NAME, "first name");
    free(malloc(7002));
    CHECK(pthread_create(&thread, NULL, grandchild, NULL) == 0); /* creates the grandchild */
    CHECK(pthread_setname_np(thread, "by its creator") == 0);
    CHECK(pthread_setname_np(thread, "a name that is too long") != 0);
    sem_post(&go);
    pthread_join(thread, NULL);
    CHECK(pthread_setname_np(pthread_self(), "second name") == 0);
    return unused;
}

static void make_family(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, child, NULL) == 0); /* creates the child */
    pthread_join(thread, NULL);
}

static void on_timer(union sigval unused)
{
    (void)unused;
    free(malloc(7002));
    sem_post(&go);
}

/* The C library makes this thread without calling the pthread_create that programs see. */
static void await_timer(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL) == 0);
    sem_wait(&go);
}

/* Were all woken together, they could keep a recorder from a busy machine's processors. */
static void *one_of_many(void *unused)
{
    void *block = malloc(7002);
    sem_post(&arrived);
    sem_wait(&go);
    free(block);
    sem_post(&go);
    return unused;
}

static void make_crowd(int count)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    sem_init(&arrived, 0, 0);
    pthread_t *threads = calloc(count, sizeof *threads);
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], &attributes, one_of_many, NULL) == 0);
    for (int i = 0; i < count; i++)
        sem_wait(&arrived);
    for (int i = 0; i < RUNNING_AT_ONCE; i++)
        sem_post(&go);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

int main(int argc, char **argv)
{
    sem_init(&go, 0, 0);
    free(malloc(7001));
    if (argc == 3)
        make_crowd(atoi(argv[2]));
    else if (argc == 2 && strcmp(argv[1], "timer") == 0)
        await_timer();
    else
        make_family();
    return 0;
}
