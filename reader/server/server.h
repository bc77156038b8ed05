/* The HTTP server. Its threads touch nothing of the reader's but mailboxes and the queue of
 * questions. */
#pragma once

#include "reader/base/error.h"
#include "reader/server/question.h"

struct server_settings {
    const char *address; /* an IPv4 or IPv6 address */
    unsigned port;       /* 0 for any that is free */
    const char *token;
    char *const *host_names; /* see access_allows_host() */
    const struct resource *resources;
    GAsyncQueue *questions; /* gets a reference to a struct question for each request of those */
    struct mailbox *snapshots, *statuses; /* both are sent to each open page */
};

/* What `settings` points to must outlast it, and page_is_available() must hold. NULL on failure. */
struct server *server_start(const struct server_settings *settings, GError **error);

/* Closes the mailboxes, and waits for its threads. */
void server_stop(struct server *server);

unsigned server_port(const struct server *server);
