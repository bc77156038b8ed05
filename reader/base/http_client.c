#include "reader/base/http_client.h"

#include <curl/curl.h>
#include <dlfcn.h>

enum { MOST_REPLY_BYTES = 64 << 10, LONGEST_RETRY_AFTER_SECONDS = 3600 };

/* Loaded only on demand: with its TLS library, it would slow every start. */
static struct {
    typeof(curl_global_init) *global_init;
    typeof(curl_easy_init) *easy_init;
    typeof(curl_easy_cleanup) *easy_cleanup;
    typeof(curl_easy_setopt) *easy_setopt;
    typeof(curl_easy_getinfo) *easy_getinfo;
    typeof(curl_easy_perform) *easy_perform;
    typeof(curl_easy_strerror) *easy_strerror;
    typeof(curl_slist_append) *slist_append;
    typeof(curl_slist_free_all) *slist_free_all;
} curl;

struct http_client {
    CURL *handle;
    struct curl_slist *headers;
    GString *reply;
};

#define FIND(library, name) ((curl.name = dlsym(library, "curl_" #name)) != NULL)

bool http_client_load(GError **error)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
    bool found = library && FIND(library, global_init) && FIND(library, easy_init) &&
                 FIND(library, easy_cleanup) && FIND(library, easy_setopt) &&
                 FIND(library, easy_getinfo) && FIND(library, easy_perform) &&
                 FIND(library, easy_strerror) && FIND(library, slist_append) &&
                 FIND(library, slist_free_all);
    if (!found)
        return fail(error, "sending needs libcurl: install libcurl4 (%s)", dlerror());
    CURLcode result = curl.global_init(CURL_GLOBAL_DEFAULT);
    return result == CURLE_OK ||
           fail(error, "cannot start libcurl: %s", curl.easy_strerror(result));
}

static size_t take_reply(char *bytes, size_t size, size_t count, void *state)
{
    GString *reply = state;
    g_string_append_len(reply, bytes, (gssize)MIN(size * count, MOST_REPLY_BYTES - reply->len));
    return size * count;
}

struct http_client *http_client_new(const struct http_target *target)
{
    CURL *handle = curl.easy_init();
    if (!handle)
        g_error("there is no memory for an HTTP client");
    struct http_client *client = g_new(struct http_client, 1);
    /* Without this header, a large request first waits to be asked for. */
    *client = (struct http_client){handle, curl.slist_append(NULL, "Expect:"), g_string_new(NULL)};
    for (unsigned i = 0; i < target->headers->len; i++)
        client->headers = curl.slist_append(client->headers, g_ptr_array_index(target->headers, i));

    curl.easy_setopt(handle, CURLOPT_URL, target->url);
    curl.easy_setopt(handle, CURLOPT_HTTPHEADER, client->headers);
    curl.easy_setopt(handle, CURLOPT_USERAGENT, target->user_agent);
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_reply);
    curl.easy_setopt(handle, CURLOPT_WRITEDATA, client->reply);
    curl.easy_setopt(handle, CURLOPT_SSLCERT, target->certificate_file);
    curl.easy_setopt(handle, CURLOPT_SSLKEY, target->key_file);
    if (target->trusted_file)
        curl.easy_setopt(handle, CURLOPT_CAINFO, target->trusted_file);
    return client;
}

void http_client_free(struct http_client *client)
{
    curl.easy_cleanup(client->handle);
    curl.slist_free_all(client->headers);
    g_string_free(client->reply, true);
    g_free(client);
}

struct http_reply http_client_post(struct http_client *client, GBytes *body, int64_t timeout_us)
{
    CURL *handle = client->handle;
    g_string_truncate(client->reply, 0);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)g_bytes_get_size(body));
    curl.easy_setopt(handle, CURLOPT_POSTFIELDS, g_bytes_get_data(body, NULL));
    curl.easy_setopt(handle, CURLOPT_TIMEOUT_MS,
                     (long)MAX(timeout_us / G_TIME_SPAN_MILLISECOND, 1));

    struct http_reply reply = {.body = client->reply};
    CURLcode result = curl.easy_perform(handle);
    if (result != CURLE_OK) {
        reply.problem = curl.easy_strerror(result);
        return reply;
    }
    curl_off_t seconds = 0;
    curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &reply.status);
    curl.easy_getinfo(handle, CURLINFO_RETRY_AFTER, &seconds);
    reply.retry_after_us = CLAMP(seconds, 0, LONGEST_RETRY_AFTER_SECONDS) * G_TIME_SPAN_SECOND;
    return reply;
}
