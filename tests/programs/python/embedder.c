/* embedder LIBPYTHON SCRIPT...: loads the interpreter late, and starts it anew for each script. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static __attribute__((noinline)) int run_script(void *python, const char *path)
{
    /* The interpreter's key for thread states is then another each time. */
    pthread_key_t key;
    pthread_key_create(&key, NULL);
    pthread_setspecific(key, path);

    ((void (*)(void))dlsym(python, "Py_Initialize"))();
    int (*run)(FILE *, const char *, int, void *) = dlsym(python, "PyRun_SimpleFileExFlags");
    int failed = run(fopen(path, "r"), path, 1, NULL);
    return ((int (*)(void))dlsym(python, "Py_FinalizeEx"))() || failed;
}

int main(int argc, char **argv)
{
    void *python = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    int failed = !python;
    for (int i = 2; i < argc && !failed; i++)
        failed = run_script(python, argv[i]);
    return failed;
}
