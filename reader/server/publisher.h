/* Keeps the open pages fed, from the reader's thread. It writes only what one is waiting for. */
#pragma once

#include "reader/dashboard/dashboard.h"
#include "reader/server/server.h"

struct publisher *publisher_new(void);
void publisher_free(struct publisher *publisher);

/* Sets the mailboxes. */
void publisher_describe(const struct publisher *publisher, struct server_settings *settings);

/* Call between batches, and every few milliseconds once the dashboard has finished. */
void publisher_attend(struct publisher *publisher, struct dashboard *dashboard);
