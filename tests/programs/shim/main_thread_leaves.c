/* main_thread_leaves WAY: a second thread waits for input, while the first has ended in that way,
 * or has used a robust mutex. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_t main_thread;

static void *serve(void *outlives_main)
{
    if (outlives_main && pthread_join(main_thread, NULL) != 0)
        abort();
    puts("ready");
    fflush(stdout);
    getchar();
    exit(0);
}

static void use_robust_mutex(void)
{
    pthread_mutexattr_t attributes;
    static pthread_mutex_t mutex;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    if (pthread_mutex_init(&mutex, &attributes) || pthread_mutex_lock(&mutex) ||
        pthread_mutex_unlock(&mutex))
        abort();
}

static void be_killed_alone(void)
{
    struct sock_filter kill = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_THREAD);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &kill});
    syscall(SYS_getpid);
}

int main(int argc, char **argv)
{
    const char *way = argv[argc - 1];
    if (strcmp(way, "mutex") == 0) {
        use_robust_mutex();
        serve(NULL);
    }
    pthread_key_t key;
    while (strcmp(way, "keys") == 0 && pthread_key_create(&key, NULL) == 0)
        continue;
    pthread_t thread;
    main_thread = pthread_self();
    pthread_create(&thread, NULL, serve, &main_thread);
    if (strcmp(way, "syscall") == 0)
        syscall(SYS_exit, 0);
    if (strcmp(way, "seccomp") == 0)
        be_killed_alone();
    pthread_exit(NULL);
}
