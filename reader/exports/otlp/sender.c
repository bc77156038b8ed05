#include "reader/exports/otlp/sender.h"

#include "reader/base/compressor.h"
#include "reader/base/threads.h"

enum { QUEUE_BYTES = 16 << 20, FIRST_BACKOFF_US = 250 * 1000, LONGEST_BACKOFF_US = 8000 * 1000 };

enum {
    HTTP_OK = 200,
    HTTP_FIRST_REDIRECTION = 300,
    HTTP_TOO_MANY_REQUESTS = 429,
    HTTP_BAD_GATEWAY = 502,
    HTTP_GATEWAY_TIMEOUT = 504,
};

struct batch {
    GBytes *body;
    uint64_t items;
};

struct otlp_sender {
    const struct otlp_endpoint *endpoint;
    bool live;
    GThread *thread;

    /* Only for that thread. */
    struct http_client *client;
    int64_t not_before_us;
    char problem[96]; /* with the last request */

    GMutex lock; /* for the rest */
    GCond changed;
    GQueue queue; /* struct batch */
    size_t queued_bytes;
    bool closed;
    int64_t stop_us; /* after which nothing is sent */
    struct otlp_delivery delivery;
};

static void count_dropped(struct otlp_delivery *delivery, uint64_t items, const char *problem)
{
    if (items && !delivery->dropped)
        g_strlcpy(delivery->problem, problem, sizeof delivery->problem);
    delivery->dropped += items;
}

static uint64_t read_varint(const char **at, const char *end)
{
    uint64_t value = 0;
    for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
        uint8_t byte = (uint8_t)(*at)[0];
        ++*at;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* Either response has one field, a partial success, whose first field is this count. */
static uint64_t rejected_in_protobuf(const GString *body)
{
    enum { PARTIAL_SUCCESS_TAG = 1 << 3 | 2, REJECTED_TAG = 1 << 3 };
    const char *at = body->str;
    const char *end = at + body->len;
    if (read_varint(&at, end) != PARTIAL_SUCCESS_TAG || !read_varint(&at, end))
        return 0;
    return read_varint(&at, end) == REJECTED_TAG ? read_varint(&at, end) : 0;
}

static uint64_t rejected_in_json(const GString *body)
{
    const char *key = strstr(body->str, "\"rejectedSpans\"");
    if (!key)
        key = strstr(body->str, "\"rejectedDataPoints\"");
    const char *colon = key ? strchr(key, ':') : NULL;
    return colon ? g_ascii_strtoull(colon + strspn(colon, ":\" \t\r\n"), NULL, 10) : 0;
}

static GBytes *gzipped(GBytes *plain)
{
    struct output *out = output_new_in_memory();
    struct output *gzip = compressor_open(out, COMPRESS_GZIP);
    output_bytes(gzip, g_bytes_get_data(plain, NULL), g_bytes_get_size(plain));
    compressor_close(gzip);
    return output_free_to_bytes(out);
}

/* Waits until the receiver may be asked again. Returns the time that is then left, if any. */
static int64_t await_turn(struct otlp_sender *sender, int64_t deadline_us)
{
    g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&sender->lock);
    for (;;) {
        int64_t now_us = g_get_monotonic_time();
        deadline_us = MIN(deadline_us, sender->stop_us);
        if (sender->not_before_us >= deadline_us)
            return 0;
        if (sender->not_before_us <= now_us)
            return deadline_us - now_us;
        g_cond_wait_until(&sender->changed, &sender->lock, sender->not_before_us);
    }
}

static bool is_worth_retrying(long status)
{
    return !status || status == HTTP_TOO_MANY_REQUESTS ||
           (status >= HTTP_BAD_GATEWAY && status <= HTTP_GATEWAY_TIMEOUT);
}

/* Returns how many items the receiver did not take. */
static uint64_t judge_reply(struct otlp_sender *sender, struct http_reply reply, uint64_t items)
{
    if (reply.status >= HTTP_OK && reply.status < HTTP_FIRST_REDIRECTION) {
        bool is_json = sender->endpoint->encoding == OTLP_JSON;
        uint64_t rejected = (is_json ? rejected_in_json : rejected_in_protobuf)(reply.body);
        g_strlcpy(sender->problem, rejected ? "the receiver rejected them" : "time ran out",
                  sizeof sender->problem);
        return MIN(rejected, items);
    }
    if (reply.status)
        g_snprintf(sender->problem, sizeof sender->problem, "the receiver answered %ld",
                   reply.status);
    else
        g_strlcpy(sender->problem, reply.problem, sizeof sender->problem);
    return items;
}

/* False if time ran out before a final answer. */
static bool deliver(struct otlp_sender *sender, const struct batch *batch, uint64_t *dropped)
{
    const struct otlp_endpoint *endpoint = sender->endpoint;
    g_autoptr(GBytes) body = endpoint->gzips ? gzipped(batch->body) : g_bytes_ref(batch->body);
    int64_t deadline_us = g_get_monotonic_time() + endpoint->timeout_us;
    *dropped = batch->items;
    for (int32_t backoff_us = FIRST_BACKOFF_US;;
         backoff_us = MIN(2 * backoff_us, LONGEST_BACKOFF_US)) {
        int64_t left_us = await_turn(sender, deadline_us);
        if (left_us <= 0)
            return false;
        struct http_reply reply = http_client_post(sender->client, body, left_us);
        /* A retry may be cut short by the deadline, so the first failure tells more. */
        if (reply.status || backoff_us == FIRST_BACKOFF_US)
            *dropped = judge_reply(sender, reply, batch->items);
        if (!is_worth_retrying(reply.status))
            return true;
        int64_t jittered_us = g_random_int_range(backoff_us / 2, backoff_us);
        sender->not_before_us = g_get_monotonic_time() + MAX(jittered_us, reply.retry_after_us);
    }
}

/* NULL when there will be no more. */
static struct batch *next_batch(struct otlp_sender *sender)
{
    g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&sender->lock);
    while (!sender->queue.length && !sender->closed)
        g_cond_wait(&sender->changed, &sender->lock);
    return g_queue_pop_head(&sender->queue);
}

static void *send_batches(void *state)
{
    struct otlp_sender *sender = state;
    for (struct batch *batch; (batch = next_batch(sender));) {
        uint64_t dropped;
        bool answered = deliver(sender, batch, &dropped);

        g_mutex_lock(&sender->lock);
        if (!answered && !sender->live)
            sender->stop_us = 0;
        sender->delivery.sent += batch->items - dropped;
        count_dropped(&sender->delivery, dropped, sender->problem);
        sender->queued_bytes -= g_bytes_get_size(batch->body);
        g_cond_broadcast(&sender->changed);
        g_mutex_unlock(&sender->lock);

        g_bytes_unref(batch->body);
        g_free(batch);
    }
    return NULL;
}

struct otlp_sender *otlp_sender_start(const struct otlp_endpoint *endpoint, bool live)
{
    struct otlp_sender *sender = g_new(struct otlp_sender, 1);
    *sender = (struct otlp_sender){
        .endpoint = endpoint,
        .live = live,
        .client = http_client_new(&endpoint->target),
        .problem = "time ran out",
        .stop_us = INT64_MAX,
    };
    g_mutex_init(&sender->lock);
    g_cond_init(&sender->changed);
    sender->thread = thread_without_signals("otlp", send_batches, sender);
    return sender;
}

void otlp_sender_put(struct otlp_sender *sender, GBytes *body, uint64_t items)
{
    g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&sender->lock);
    while (!sender->live && sender->queued_bytes >= QUEUE_BYTES)
        g_cond_wait(&sender->changed, &sender->lock);
    if (sender->queued_bytes >= QUEUE_BYTES) {
        count_dropped(&sender->delivery, items, "the queue was full");
        g_bytes_unref(body);
        return;
    }
    struct batch batch = {body, items};
    g_queue_push_tail(&sender->queue, g_memdup2(&batch, sizeof batch));
    sender->queued_bytes += g_bytes_get_size(body);
    g_cond_broadcast(&sender->changed);
}

struct otlp_delivery otlp_sender_delivery(struct otlp_sender *sender)
{
    g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&sender->lock);
    return sender->delivery;
}

void otlp_sender_close(struct otlp_sender *sender)
{
    g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&sender->lock);
    sender->closed = true;
    if (sender->live)
        sender->stop_us = g_get_monotonic_time() + sender->endpoint->timeout_us;
    g_cond_broadcast(&sender->changed);
}

struct otlp_delivery otlp_sender_join(struct otlp_sender *sender)
{
    g_thread_join(sender->thread);
    struct otlp_delivery delivery = sender->delivery;
    http_client_free(sender->client);
    g_cond_clear(&sender->changed);
    g_mutex_clear(&sender->lock);
    g_free(sender);
    return delivery;
}
