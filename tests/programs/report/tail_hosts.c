/* Tail calls that take more than a function's own symbol to find. Each function also makes a call
 * that leaks nothing, so that its name always matches. */
#include <dlfcn.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

void *volatile block;
static volatile size_t one = 1;

APART void store(size_t size)
{
    block = malloc(size);
    block = NULL;
}

static inline __attribute__((always_inline)) void inlined(size_t size)
{
    free(block = malloc(8));
    store(size + 1);
}

APART void host(size_t size)
{
    inlined(size);
}

static void (*volatile hook)(size_t) = host;

APART void visit(const void *node, VISIT order, int depth)
{
    (void)node, (void)order, (void)depth;
    block = malloc(200 * one);
    block = NULL;
}

static int compare(const void *left, const void *right)
{
    return strcmp(left, right);
}

static void *tree;

APART void walker(size_t size)
{
    free(block = malloc(size));
    twalk(tree, visit);
}

static void (*volatile walk)(size_t) = walker;

/* It ends in libc, which ends in a jump through a table of its own. */
APART void *tidy(void *stream)
{
    free(block = malloc(9));
    return (void *)(size_t)fputs("", stream);
}

APART void flush(size_t size)
{
    free(block = malloc(size));
    fflush(stdout);
}

static void (*volatile flusher)(size_t) = flush;

APART char *copy(const char *text)
{
    free(block = malloc(10));
    return strdup(text);
}

static char *(*volatile copier)(const char *) = copy;

int main(int count, char **arguments)
{
    if (count < 2)
        return 1;
    pthread_t thread;
    pthread_create(&thread, NULL, tidy, stdout);
    pthread_join(thread, NULL);
    flusher(one);
    if (strcmp(arguments[1], "inlined") == 0) {
        hook(100 * one);
    } else if (strcmp(arguments[1], "walked") == 0) {
        tsearch("key", &tree, compare);
        walk(one);
    } else if (strcmp(arguments[1], "copied") == 0) {
        block = copier("text");
    } else if (strcmp(arguments[1], "library") == 0) {
        void (*enter)(size_t) = dlsym(dlopen(arguments[2], RTLD_NOW), "enter");
        enter(300 * one);
    }
    return 0;
}
