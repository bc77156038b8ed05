/* W3C Trace Context's header: version-traceid-parentid-flags, in lower-case hexadecimal. */
#include <sys/random.h>

#include "preload/events/api.h"
#include "preload/events/write.h"
#include "ringbuf/system/syscall.h"

enum {
    INVALID_VERSION = 0xff,
    FLAG_SAMPLED = 1,
    FLAG_RANDOM_TRACE_ID = 2,
};

static const char digits[] = "0123456789abcdef";
static const char blanks[] = " \t";

static _Atomic uint64_t random_states[2];
static _Atomic uint64_t seeded_generation;

/* A forked child must not repeat its parent's ids. */
static void ensure_seeded(void)
{
    process_ensure_started();
    if (seeded_generation == process_generation)
        return;
    uint64_t seeds[2] = {ring_clock_ns(CLOCK_REALTIME), (uint64_t)process->pid << 32};
    seeds[1] += seeds[0];
    SYSCALL(getrandom, seeds, sizeof seeds, GRND_NONBLOCK);
    random_states[0] += seeds[0];
    random_states[1] += seeds[1];
    seeded_generation = process_generation;
}

/* Eight bytes, not all zero, by SplitMix64. */
static void put_random(uint8_t *bytes, _Atomic uint64_t *state)
{
    uint64_t word = atomic_fetch_add(state, 0x9e3779b97f4a7c15);
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    word = word ? word ^ word >> 31 : 1;
    memcpy(bytes, &word, sizeof word);
}

static bool take_hex(const char **at, uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < 2 * size; i++, ++*at) {
        const char *digit = **at ? strchr(digits, **at) : NULL;
        if (!digit)
            return false;
        bytes[i / 2] = (uint8_t)(bytes[i / 2] << 4 | (digit - digits));
    }
    return true;
}

/* An id is never all zeros. */
static bool take_id(const char **at, uint8_t *bytes, size_t size)
{
    return *(*at)++ == '-' && strspn(*at, "0") < 2 * size && take_hex(at, bytes, size);
}

static bool parse(const char *text, struct span_context *context)
{
    const char *at = text + strspn(text, blanks);
    uint8_t version = 0;
    if (!take_hex(&at, &version, 1) || version == INVALID_VERSION ||
        !take_id(&at, context->trace_id, sizeof context->trace_id) ||
        !take_id(&at, context->parent_id, sizeof context->parent_id) || *at++ != '-' ||
        !take_hex(&at, &context->flags, 1))
        return false;
    context->flags &= FLAG_SAMPLED | FLAG_RANDOM_TRACE_ID;
    /* A later version may have further fields. */
    return !at[strspn(at, blanks)] || (version != 0 && *at == '-');
}

static char *put_field(char *at, const uint8_t *bytes, size_t size)
{
    *at++ = '-';
    for (size_t i = 0; i < size; i++) {
        *at++ = digits[bytes[i] >> 4];
        *at++ = digits[bytes[i] & 15];
    }
    return at;
}

static void format(const struct span_context *context, char *text)
{
    char *at = put_field(stpcpy(text, "00"), context->trace_id, sizeof context->trace_id);
    at = put_field(at, context->span_id, sizeof context->span_id);
    *put_field(at, &context->flags, 1) = '\0';
}

int events_traceparent(const char *incoming, char *outgoing)
{
    struct span_context context = {0};
    bool continues = incoming && parse(incoming, &context);
    ensure_seeded();
    if (!continues) {
        context = (struct span_context){.flags = FLAG_SAMPLED};
        put_random(context.trace_id, &random_states[0]);
        put_random(context.trace_id + sizeof(uint64_t), &random_states[1]);
    }
    put_random(context.span_id, &random_states[0]);
    user_event_write(
        &(struct user_event){.kind = USER_SPAN_CONTEXT, .bytes = &context, .size = sizeof context});
    if (outgoing)
        format(&context, outgoing);
    return incoming && !continues ? -EINVAL : 0;
}
