/* Uses the parts of libc that keep blocks for themselves. With an argument, it also leaks what libc
 * hands out. */
#include <dlfcn.h>
#include <iconv.h>
#include <locale.h>
#include <pthread.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void *kept[2];

static void *idle(void *nothing)
{
    return nothing;
}

static void leak_copy(const char *text)
{
    kept[0] = strdup(text);
}

static void leak_stream(void)
{
    kept[1] = fopen("/dev/null", "re");
}

int main(int argc, char **argv)
{
    setlocale(LC_ALL, "C.UTF-8");
    setenv("GREETING", "hello", 1);
    time_t now = time(NULL);
    pthread_t thread;
    if (!localtime(&now) || !dlopen("libm.so.6", RTLD_NOW) ||
        pthread_create(&thread, NULL, idle, NULL) != 0)
        return 1;
    pthread_join(thread, NULL);
    printf("hello, %s\n", getpwuid(0) ? "root" : "world");
    wchar_t wide[2];
    if (mbstowcs(wide, "a", 2) != 1 || !gmtime(&now))
        return 1;
    iconv_close(iconv_open("UTF-16", "LATIN1"));
    freelocale(newlocale(LC_ALL_MASK, "C.utf8", NULL));
    if (argc > 1) {
        leak_copy(argv[1]);
        leak_stream();
    }
    return 0;
}
