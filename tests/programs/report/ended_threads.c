/* ended_threads forget|join|detach|run_on|late [killed]: what becomes of one thread with a stack of
 * 1 MiB. With `killed`, that happens in a child that is then killed. Built as a library, this joins
 * the `late` one in its destructor. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef LIBRARY

pthread_t late_thread;

__attribute__((destructor)) static void join_late(void)
{
    if (late_thread)
        pthread_join(late_thread, NULL);
}

#else

extern pthread_t late_thread;
static _Atomic pid_t tid;

static void *work(void *runs_on)
{
    tid = gettid();
    if (runs_on)
        pause();
    return NULL;
}

static __attribute__((noinline)) void start_worker(const char *fate)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    void *runs_on = strcmp(fate, "run_on") == 0 ? &thread : NULL;
    pthread_create(&thread, &attributes, work, runs_on);
    while (!tid || (!runs_on && tgkill(getpid(), tid, 0) == 0))
        usleep(1000);
    if (strcmp(fate, "join") == 0)
        pthread_join(thread, NULL);
    else if (strcmp(fate, "detach") == 0)
        pthread_detach(thread);
    else if (strcmp(fate, "late") == 0)
        late_thread = thread;
}

int main(int argc, char **argv)
{
    if (argc > 2 && fork())
        return wait(NULL) < 0;
    start_worker(argv[1]);
    return argc > 2 ? raise(SIGKILL) : 0;
}

#endif
