/* OpenTelemetry's environment variables. An empty one counts as unset. */
#pragma once

#include "reader/base/http_client.h"
#include "reader/exports/otlp/message.h"

enum otlp_signal { OTLP_TRACES, OTLP_METRICS, OTLP_SIGNAL_COUNT };

/* Where and how one signal is sent. */
struct otlp_endpoint {
    struct http_target target; /* its URL is NULL if the signal is not sent */
    char *shown_url;           /* without what may be secret */
    enum otlp_encoding encoding;
    bool gzips;
    int64_t timeout_us; /* for one batch, with all of its retries */
};

/* `base_url` overrides the variables' endpoints, or is NULL. Clear the result, also on failure. */
bool otlp_endpoint_read(struct otlp_endpoint *endpoint, enum otlp_signal signal,
                        const char *base_url, GError **error);
void otlp_endpoint_clear(struct otlp_endpoint *endpoint);

/* A new table of the user's values by name, or NULL on failure. */
GHashTable *otlp_resource_attributes(GError **error);
