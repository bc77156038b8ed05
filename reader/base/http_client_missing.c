/* For a build without libcurl. Since loading fails, no client is ever made. */
#include "reader/base/http_client.h"

bool http_client_load(GError **error)
{
    return fail(error, "this tracereader was built without libcurl, so it cannot send: install "
                       "libcurl4-openssl-dev or libcurl-devel, and build it again");
}

struct http_client *http_client_new(G_GNUC_UNUSED const struct http_target *target)
{
    g_assert_not_reached();
}

void http_client_free(G_GNUC_UNUSED struct http_client *client)
{
    g_assert_not_reached();
}

struct http_reply http_client_post(G_GNUC_UNUSED struct http_client *client,
                                   G_GNUC_UNUSED GBytes *body, G_GNUC_UNUSED int64_t timeout_us)
{
    g_assert_not_reached();
}
