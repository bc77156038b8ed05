/* A server that forgets to free a buffer on an error path.
 *
 * Of 1000 requests, every tenth is rejected, so 100 blocks of 4096 bytes (400 KiB) from
 * read_request() are still allocated at the end. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { REQUESTS = 1000, REQUEST_SIZE = 4096, REPLY_SIZE = 256 };

static char *read_request(int number)
{
    char *request = malloc(REQUEST_SIZE);
    if (!request)
        abort();
    snprintf(request, REQUEST_SIZE, "%s /items/%d", number % 10 ? "GET" : "BREW", number);
    return request;
}

static void reply_to(const char *request)
{
    char *reply = malloc(REPLY_SIZE);
    if (!reply)
        abort();
    snprintf(reply, REPLY_SIZE, "200 OK: %.64s", request);
    free(reply);
}

static bool serve(int number)
{
    char *request = read_request(number);
    if (strncmp(request, "GET ", 4) != 0)
        return false; /* the leak */
    reply_to(request);
    free(request);
    return true;
}

int main(void)
{
    int served = 0;
    for (int number = 0; number < REQUESTS; number++)
        served += serve(number);
    fprintf(stderr, "served %d of %d requests\n", served, REQUESTS);
    return 0;
}
