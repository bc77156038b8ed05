/* connections: a server with a thread for each connection. For each number on its input it runs
 * that many, a few at once, and answers with a line. Each leaves a block that a later one frees. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { AT_ONCE = 4, REQUESTS = 20, SESSIONS = 2000, SESSION_BYTES = 1000, PAUSE_US = 500 };

static void *sessions[SESSIONS];

static void *serve_connection(void *slot)
{
    for (size_t i = 1; i <= REQUESTS; i++) {
        void *volatile request = malloc(100 * i);
        free(request);
    }
    void **session = slot;
    free(*session);
    *session = malloc(SESSION_BYTES);
    return NULL;
}

static void serve_connections(long count)
{
    static size_t served;
    pthread_t threads[AT_ONCE];
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, serve_connection, &sessions[served++ % SESSIONS]))
            exit(EXIT_FAILURE);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    usleep(PAUSE_US);
}

int main(void)
{
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        for (long left = strtol(line, NULL, 10); left > 0; left -= AT_ONCE)
            serve_connections(left < AT_ONCE ? left : AT_ONCE);
        dprintf(STDOUT_FILENO, "done\n");
    }
    return 0;
}
