/* Built in place of server.c where there is no civetweb. */
#include "reader/server/server.h"

struct server *server_start(G_GNUC_UNUSED const struct server_settings *settings, GError **error)
{
    fail(error, "this tracereader was built without civetweb, its web server: install "
                "libcivetweb-dev, and build it again");
    return NULL;
}

void server_stop(G_GNUC_UNUSED struct server *server)
{
    g_assert_not_reached();
}

unsigned server_port(G_GNUC_UNUSED const struct server *server)
{
    g_assert_not_reached();
}
