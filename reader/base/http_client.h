/* POST requests to one URL, through libcurl. Redirections are not followed. */
#pragma once

#include <stdint.h>

#include "reader/base/error.h"

struct http_target {
    char *url;
    GPtrArray *headers; /* "Name: value" */
    const char *user_agent;
    const char *trusted_file, *certificate_file, *key_file; /* for TLS, in PEM; or NULL */
};

struct http_reply {
    long status; /* 0 if there was no answer */
    int64_t retry_after_us;
    const char *problem; /* why there was no answer */
    const GString *body; /* its start */
};

/* Call once before the rest, and before there are other threads that use them. */
bool http_client_load(GError **error);

/* A client is for one thread at a time. */
struct http_client *http_client_new(const struct http_target *target);
void http_client_free(struct http_client *client);

/* The reply lasts until the next request. */
struct http_reply http_client_post(struct http_client *client, GBytes *body, int64_t timeout_us);
