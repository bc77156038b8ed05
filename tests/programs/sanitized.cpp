/* Uses what sanitizers intercept; with an argument, it also has a bug for them to find. */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef OWN_OPTIONS
extern "C" const char *options() __asm__("__asan_default_options");

const char *options()
{
    return "exitcode=23";
}
#endif

static void *work(void *argument)
{
    delete static_cast<int *>(argument);
    free(strdup("text"));
    return nullptr;
}

int main(int argc, char **)
{
    pthread_t thread;
    if (pthread_create(&thread, nullptr, work, new int) || pthread_join(thread, nullptr))
        return 1;
    pid_t child = fork();
    if (!child)
        _exit(work(new int) != nullptr);
    int status;
    waitpid(child, &status, 0);
    for (int i = 0; argc > 1 && i < 100; i++)
        printf("%d", malloc(10) != nullptr);
    printf("%d\n", status);
    return fflush(stdout);
}
