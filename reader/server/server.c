#include "reader/server/server.h"

#include <civetweb.h>
#include <pthread.h>
#include <signal.h>

#include "reader/dashboard/page.h"
#include "reader/server/access.h"

#define LIVE_PATH "/live"
#define PPROF_SHOWS_BODY "X-Go-Pprof: 1\r\n" /* or it gives only the status of a refusal */
#define PLAIN_TEXT "text/plain; charset=utf-8"

/* An open page keeps a thread, as does a request with "seconds". Of the 24, that leaves 8. */
enum { MOST_PAGES = 8, MOST_TIMED_REQUESTS = 8, MOST_SECONDS = 3600 };

enum {
    POLL_US = G_USEC_PER_SEC / 10,
    HEARTBEAT_US = G_USEC_PER_SEC / 2,
};

enum http_status {
    HTTP_NOT_ANSWERED = 0, /* civetweb goes on to the WebSocket's handlers */
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_BAD_METHOD = 405,
    HTTP_TOO_LARGE = 413,
    HTTP_UNAVAILABLE = 503,
};

struct server {
    struct server_settings settings;
    struct mg_context *context;
    int pages, timed_requests, stopping; /* atomic */
    char *complaint;                     /* civetweb's first, while it starts */
};

static struct server *server_of(const struct mg_connection *connection)
{
    return mg_get_user_data(mg_get_context(connection));
}

static int respond(struct mg_connection *connection, enum http_status status, const char *type,
                   GBytes *body)
{
    size_t size;
    const void *bytes = g_bytes_get_data(body, &size);
    mg_printf(connection,
              "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
              "Allow: GET, HEAD\r\nCache-Control: no-store\r\nConnection: close\r\n"
              "Content-Security-Policy: frame-ancestors 'none'\r\n"
              "Cross-Origin-Resource-Policy: same-origin\r\n%s"
              "Referrer-Policy: no-referrer\r\nX-Content-Type-Options: nosniff\r\n\r\n",
              status, mg_get_response_code_text(connection, (int)status), type, size,
              status >= HTTP_BAD_REQUEST ? PPROF_SHOWS_BODY : "");
    if (size && !g_str_equal(mg_get_request_info(connection)->request_method, "HEAD"))
        mg_write(connection, bytes, size);
    return (int)status;
}

static int refuse(struct mg_connection *connection, enum http_status status, const char *reason)
{
    g_autoptr(GBytes) body = g_bytes_new_static(reason, strlen(reason));
    return respond(connection, status, PLAIN_TEXT, body);
}

/* The parameter's value, which the caller frees; "" if it is missing, and NULL if it is too long.
 */
static char *parameter(const struct mg_connection *connection, const char *name)
{
    enum { TOO_LONG = -2 };
    const char *query = mg_get_request_info(connection)->query_string;
    char value[256] = "";
    if (query && mg_get_var(query, strlen(query), name, value, sizeof value) == TOO_LONG)
        return NULL;
    return g_strdup(value);
}

static bool has_token(const struct mg_connection *connection)
{
    static const char bearer[] = "Bearer ";
    const char *token = server_of(connection)->settings.token;
    const char *authorization = mg_get_header(connection, "Authorization");
    if (authorization && g_ascii_strncasecmp(authorization, bearer, strlen(bearer)) == 0)
        return access_token_matches(token, authorization + strlen(bearer));
    g_autofree char *given = parameter(connection, "token");
    return access_token_matches(token, given);
}

static int send_page(struct mg_connection *connection)
{
    struct output *out = output_new_in_memory();
    page_write(out, NULL);
    g_autoptr(GBytes) page = output_free_to_bytes(out);
    return respond(connection, HTTP_OK, "text/html; charset=utf-8", page);
}

static int send_answer(struct mg_connection *connection, const struct resource *resource,
                       unsigned seconds)
{
    struct server *server = server_of(connection);
    g_autofree char *process = parameter(connection, "process");
    struct question *question = question_new(resource, seconds, process);
    g_async_queue_push(server->settings.questions, question_ref(question));
    g_autoptr(GBytes) body = NULL;
    for (uint64_t version = 0; !body && !g_atomic_int_get(&server->stopping) &&
                               g_get_monotonic_time() < question->deadline_us;)
        body = mailbox_take(question->answer, &version, POLL_US);
    question_unref(question);
    if (!body)
        return refuse(connection, HTTP_UNAVAILABLE, "The trace is still being read.\n");
    if (!g_bytes_get_size(body))
        return refuse(connection, HTTP_NOT_FOUND, "There is no page for that process.\n");
    return respond(connection, HTTP_OK, resource->content_type, body);
}

/* The parameters are those of Go's net/http/pprof. */
static int send_profile(struct mg_connection *connection, const struct resource *resource)
{
    g_autofree char *debug = parameter(connection, "debug");
    if (!debug || g_ascii_strtoll(debug, NULL, 10))
        return refuse(connection, HTTP_BAD_REQUEST, "There is no text form: leave out debug.\n");
    g_autofree char *text = parameter(connection, "seconds");
    if (text && !*text)
        return send_answer(connection, resource, 0);
    guint64 seconds;
    if (!text || !g_ascii_string_to_unsigned(text, 10, 1, MOST_SECONDS, &seconds, NULL))
        return refuse(connection, HTTP_BAD_REQUEST,
                      "seconds must be a whole number from 1 to 3600.\n");
    int *waiting = &server_of(connection)->timed_requests;
    int status = g_atomic_int_add(waiting, 1) < MOST_TIMED_REQUESTS
                     ? send_answer(connection, resource, (unsigned)seconds)
                     : refuse(connection, HTTP_UNAVAILABLE,
                              "Eight profiles with seconds are being taken already.\n");
    g_atomic_int_add(waiting, -1);
    return status;
}

static int route(struct mg_connection *connection, const char *path)
{
    struct server *server = server_of(connection);
    const struct resource *resource = server->settings.resources;
    while (resource->path && !g_str_equal(resource->path, path))
        resource++;
    if (!resource->path && !g_str_equal(path, "/") && !g_str_equal(path, LIVE_PATH))
        return refuse(connection, HTTP_NOT_FOUND, "There is no such page.\n");
    if ((!resource->path || resource->needs_token) && !has_token(connection))
        return refuse(connection, HTTP_FORBIDDEN,
                      "This needs the token in the address that tracereader printed.\n");
    if (resource->takes_seconds)
        return send_profile(connection, resource);
    if (resource->path)
        return send_answer(connection, resource, 0);
    if (g_str_equal(path, "/"))
        return send_page(connection);
    if (g_atomic_int_get(&server->pages) >= MOST_PAGES)
        return refuse(
            connection, HTTP_UNAVAILABLE,
            "Eight pages are open, which is the most that the server feeds. Close one.\n");
    return HTTP_NOT_ANSWERED;
}

/* Every request comes here first, a WebSocket's too. */
static int take_request(struct mg_connection *connection)
{
    const struct mg_request_info *request = mg_get_request_info(connection);
    const char *host = mg_get_header(connection, "Host");
    if (!access_allows_host(host, server_of(connection)->settings.host_names))
        return refuse(connection, HTTP_FORBIDDEN, "Unknown host name: see --allow-host.\n");
    if (!access_allows_origin(mg_get_header(connection, "Origin"), host))
        return refuse(connection, HTTP_FORBIDDEN, "Other sites may not ask.\n");
    if (!g_str_equal(request->request_method, "GET") &&
        !g_str_equal(request->request_method, "HEAD"))
        return refuse(connection, HTTP_BAD_METHOD, "Only GET and HEAD are answered.\n");
    if (request->content_length > 0 || mg_get_header(connection, "Transfer-Encoding"))
        return refuse(connection, HTTP_TOO_LARGE, "A request may not have a body.\n");
    return route(connection, request->local_uri ? request->local_uri : "");
}

static bool send_message(struct mg_connection *connection, GBytes *message)
{
    size_t size;
    const char *text = g_bytes_get_data(message, &size);
    return mg_websocket_write(connection, MG_WEBSOCKET_OPCODE_TEXT, text, size) == (int)size;
}

/* Runs for as long as the page is open. Nothing is read from it, so only a write shows that it has
 * gone: an empty update is sent when there is no other. */
static void feed_page(struct mg_connection *connection, void *state)
{
    struct server *server = state;
    g_atomic_int_inc(&server->pages);
    uint64_t snapshot = 0;
    uint64_t status = 0;
    int64_t sent_us = g_get_monotonic_time();
    while (!g_atomic_int_get(&server->stopping)) {
        g_autoptr(GBytes) message = mailbox_take(server->settings.snapshots, &snapshot, POLL_US);
        if (message)
            status = mailbox_version(server->settings.statuses); /* those are older */
        else
            message = mailbox_take(server->settings.statuses, &status, 0);
        if (!message && g_get_monotonic_time() - sent_us < HEARTBEAT_US)
            continue;
        if (!message)
            message = g_bytes_new_static("{}", 2);
        if (!send_message(connection, message))
            break;
        sent_us = g_get_monotonic_time();
    }
}

static int hang_up(G_GNUC_UNUSED struct mg_connection *connection, G_GNUC_UNUSED int flags,
                   G_GNUC_UNUSED char *data, G_GNUC_UNUSED size_t size, G_GNUC_UNUSED void *state)
{
    return 0;
}

static void forget_page(G_GNUC_UNUSED const struct mg_connection *connection, void *state)
{
    g_atomic_int_add(&((struct server *)state)->pages, -1);
}

static int keep_complaint(const struct mg_connection *connection, const char *message)
{
    char *copy = g_strdup(message);
    if (!g_atomic_pointer_compare_and_exchange(&server_of(connection)->complaint, NULL, copy))
        g_free(copy);
    return 1;
}

static struct sigaction on_broken_pipe;

static void restore_broken_pipe(void)
{
    sigaction(SIGPIPE, &on_broken_pipe, NULL);
}

/* civetweb ignores SIGPIPE, which a program that we run must not inherit. Its threads start with
 * every signal blocked, so that handlers run in the reader's. */
static struct mg_context *start_civetweb(struct server *server, const char **options)
{
    static const struct mg_callbacks callbacks = {.begin_request = take_request,
                                                  .log_message = keep_complaint};
    sigaction(SIGPIPE, NULL, &on_broken_pipe);
    pthread_atfork(NULL, NULL, restore_broken_pipe);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    struct mg_context *context = mg_start(&callbacks, server, options);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return context;
}

static void free_server(struct server *server)
{
    mg_exit_library();
    g_free(server->complaint);
    g_free(server);
}

struct server *server_start(const struct server_settings *settings, GError **error)
{
    if (!mg_check_feature(MG_FEATURES_WEBSOCKET)) {
        fail(error, "the civetweb library was built without WebSocket support");
        return NULL;
    }
    bool is_ipv6 = strchr(settings->address, ':');
    g_autofree char *listener =
        g_strdup_printf(is_ipv6 ? "[%s]:%u" : "%s:%u", settings->address, settings->port);
    /* clang-format off */
    const char *options[] = { /* Without a document_root, it serves no files. */
        "listening_ports", listener,
        "num_threads", "24",
        "connection_queue", "16",
        "max_request_size", "16384",
        "request_timeout_ms", "10000",
        "websocket_timeout_ms", "2000",
        "enable_websocket_ping_pong", "yes",
        "tcp_nodelay", "1",
        NULL,
    };
    /* clang-format on */

    struct server *server = g_new0(struct server, 1);
    server->settings = *settings;
    mg_init_library(MG_FEATURES_WEBSOCKET);
    server->context = start_civetweb(server, options);
    if (!server->context) {
        const char *cause = server->complaint ? strrchr(server->complaint, '(') : NULL;
        fail(error, "cannot listen on %s %s", listener, cause ? cause : "(no such address)");
        free_server(server);
        return NULL;
    }
    mg_set_websocket_handler(server->context, LIVE_PATH, NULL, feed_page, hang_up, forget_page,
                             server);
    return server;
}

void server_stop(struct server *server)
{
    g_atomic_int_set(&server->stopping, true);
    mailbox_close(server->settings.snapshots);
    mg_stop(server->context);
    free_server(server);
}

unsigned server_port(const struct server *server)
{
    struct mg_server_port port = {0};
    mg_get_server_ports(server->context, 1, &port);
    return (unsigned)port.port;
}
