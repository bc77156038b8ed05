/* Keeps the server's mailboxes filled, from the reader's thread. It writes only what somebody is
 * waiting for, and rests after costly work, so that most of the time is left for reading. */
#pragma once

#include "reader/analyses/site_totals.h"
#include "reader/dashboard/dashboard.h"
#include "reader/server/server.h"

struct publisher *publisher_new(void);
void publisher_free(struct publisher *publisher);

/* Sets the mailboxes and resources. */
void publisher_describe(const struct publisher *publisher, struct server_settings *settings);

/* Call between batches, and every few milliseconds once the dashboard has finished. `sites` are
 * for pprof. */
void publisher_attend(struct publisher *publisher, struct dashboard *dashboard,
                      struct site_totals *sites);
