#include "reader/exports/otlp/settings.h"

#include "config.h"

#define PREFIX "OTEL_EXPORTER_OTLP_"

enum { DEFAULT_TIMEOUT_MS = 10000, NAME_BYTES = 64 };

struct variable {
    char name[NAME_BYTES];
    const char *value; /* or NULL */
    bool is_general;   /* it is for all signals */
};

static const char *value_of(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

/* The signal's own variable if that is set, or else the general one. */
static struct variable variable_for(enum otlp_signal signal, const char *setting)
{
    struct variable variable;
    g_snprintf(variable.name, NAME_BYTES, PREFIX "%s_%s",
               signal == OTLP_TRACES ? "TRACES" : "METRICS", setting);
    variable.is_general = !value_of(variable.name);
    if (variable.is_general)
        g_snprintf(variable.name, NAME_BYTES, PREFIX "%s", setting);
    variable.value = value_of(variable.name);
    return variable;
}

/* Reads "name=value,name=value", with percent-encoding. Errors do not quote it: it may be secret.
 */
static GHashTable *read_pairs(const char *variable, GError **error)
{
    g_autoptr(GHashTable) pairs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const char *text = value_of(variable);
    g_auto(GStrv) entries = g_strsplit(text ? text : "", ",", -1);
    for (char **entry = entries; *entry; entry++) {
        if (!*g_strstrip(*entry))
            continue;
        g_auto(GStrv) halves = g_strsplit(*entry, "=", 2);
        g_autofree char *name = g_uri_unescape_string(g_strstrip(halves[0]), NULL);
        g_autofree char *value =
            halves[1] ? g_uri_unescape_string(g_strstrip(halves[1]), NULL) : NULL;
        if (!name || !*name || !value) {
            fail(error, "%s is not a list of NAME=VALUE, with commas and percent-encoding",
                 variable);
            return NULL;
        }
        g_hash_table_insert(pairs, g_steal_pointer(&name), g_steal_pointer(&value));
    }
    return g_steal_pointer(&pairs);
}

GHashTable *otlp_resource_attributes(GError **error)
{
    GHashTable *attributes = read_pairs("OTEL_RESOURCE_ATTRIBUTES", error);
    const char *service = value_of("OTEL_SERVICE_NAME");
    if (attributes && service)
        g_hash_table_insert(attributes, g_strdup("service.name"), g_strdup(service));
    return attributes;
}

static bool read_url(struct otlp_endpoint *endpoint, enum otlp_signal signal,
                     const struct variable *variable, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(variable->value, G_URI_FLAGS_ENCODED, NULL);
    const char *scheme = uri ? g_uri_get_scheme(uri) : "";
    const char *host = uri ? g_uri_get_host(uri) : NULL;
    if (!host || !*host || !(g_str_equal(scheme, "http") || g_str_equal(scheme, "https")))
        return fail(error, "%s must be a URL such as http://localhost:4318", variable->name);

    g_autoptr(GString) path = g_string_new(g_uri_get_path(uri));
    if (variable->is_general)
        g_string_append_printf(path, "%sv1/%s", g_str_has_suffix(path->str, "/") ? "" : "/",
                               signal == OTLP_TRACES ? "traces" : "metrics");
    int port = g_uri_get_port(uri);
    endpoint->target.url = g_uri_join(G_URI_FLAGS_ENCODED, scheme, g_uri_get_userinfo(uri), host,
                                      port, path->str, g_uri_get_query(uri), NULL);
    endpoint->shown_url =
        g_uri_join(G_URI_FLAGS_ENCODED, scheme, NULL, host, port, path->str, NULL, NULL);
    return true;
}

static bool is_set_to(const struct variable *variable, const char *word)
{
    return variable->value && g_ascii_strcasecmp(variable->value, word) == 0;
}

static bool read_encoding(struct otlp_endpoint *endpoint, enum otlp_signal signal, GError **error)
{
    struct variable protocol = variable_for(signal, "PROTOCOL");
    endpoint->encoding = is_set_to(&protocol, "http/json") ? OTLP_JSON : OTLP_PROTOBUF;
    if (protocol.value && endpoint->encoding != OTLP_JSON && !is_set_to(&protocol, "http/protobuf"))
        return fail(error, "%s is '%s': use http/protobuf or http/json, usually on port 4318",
                    protocol.name, protocol.value);

    struct variable compression = variable_for(signal, "COMPRESSION");
    endpoint->gzips = is_set_to(&compression, "gzip");
    if (compression.value && !endpoint->gzips && !is_set_to(&compression, "none"))
        return fail(error, "%s is '%s': use gzip or none", compression.name, compression.value);
    return true;
}

static bool read_timeout(struct otlp_endpoint *endpoint, enum otlp_signal signal, GError **error)
{
    struct variable timeout = variable_for(signal, "TIMEOUT");
    guint64 ms = DEFAULT_TIMEOUT_MS;
    if (timeout.value && !g_ascii_string_to_unsigned(timeout.value, 10, 0, INT32_MAX, &ms, NULL))
        return fail(error, "%s is '%s', not a number of milliseconds", timeout.name, timeout.value);
    /* Zero stands for no limit. */
    endpoint->timeout_us = (int64_t)(ms ? ms : INT32_MAX) * G_TIME_SPAN_MILLISECOND;
    return true;
}

static bool read_headers(struct otlp_endpoint *endpoint, enum otlp_signal signal, GError **error)
{
    struct variable variable = variable_for(signal, "HEADERS");
    g_autoptr(GHashTable) pairs = read_pairs(variable.name, error);
    if (!pairs)
        return false;
    GPtrArray *headers = endpoint->target.headers = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(headers,
                    g_strdup_printf("Content-Type: application/%s",
                                    endpoint->encoding == OTLP_JSON ? "json" : "x-protobuf"));
    if (endpoint->gzips)
        g_ptr_array_add(headers, g_strdup("Content-Encoding: gzip"));

    GHashTableIter each;
    g_hash_table_iter_init(&each, pairs);
    for (char *name, *value; g_hash_table_iter_next(&each, (void **)&name, (void **)&value);) {
        if (strpbrk(name, ": \r\n") || strpbrk(value, "\r\n"))
            return fail(error, "%s has a character that a header cannot hold", variable.name);
        g_ptr_array_add(headers, g_strdup_printf("%s: %s", name, value));
    }
    return true;
}

bool otlp_endpoint_read(struct otlp_endpoint *endpoint, enum otlp_signal signal,
                        const char *base_url, GError **error)
{
    *endpoint = (struct otlp_endpoint){
        .target = {.user_agent = "tracereader/" PACKAGE_VERSION,
                   .trusted_file = variable_for(signal, "CERTIFICATE").value,
                   .certificate_file = variable_for(signal, "CLIENT_CERTIFICATE").value,
                   .key_file = variable_for(signal, "CLIENT_KEY").value},
    };
    struct variable url = base_url ? (struct variable){"--endpoint", base_url, true}
                                   : variable_for(signal, "ENDPOINT");
    return !url.value ||
           (read_url(endpoint, signal, &url, error) && read_encoding(endpoint, signal, error) &&
            read_timeout(endpoint, signal, error) && read_headers(endpoint, signal, error));
}

void otlp_endpoint_clear(struct otlp_endpoint *endpoint)
{
    g_clear_pointer(&endpoint->target.url, g_free);
    g_clear_pointer(&endpoint->target.headers, g_ptr_array_unref);
    g_clear_pointer(&endpoint->shown_url, g_free);
}
