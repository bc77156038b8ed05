/* Blocks that live for a request, for a session and for ever.
 *
 * Each of 5 sessions lasts at least 20 ms, and has 200 requests that end at once. The settings are
 * never freed. */
#include <stdlib.h>
#include <unistd.h>

enum { SESSIONS = 5, REQUESTS = 200, SESSION_US = 20000 };

void *settings;

static void load_settings(void)
{
    settings = calloc(1, 4096);
}

static void handle_request(void)
{
    free(calloc(1, 128));
}

static void run_session(void)
{
    void *session = calloc(1, 1024);
    for (int i = 0; i < REQUESTS; i++)
        handle_request();
    usleep(SESSION_US);
    free(session);
}

int main(void)
{
    load_settings();
    for (int i = 0; i < SESSIONS; i++)
        run_session();
    return 0;
}
