/* A real ring, cut or damaged at every offset that it uses. */
#include "tests/unit/unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "reader/base/descriptor.h"
#include "reader/sources/ring/ring_source.h"

#ifndef FIXTURES
#define FIXTURES "tests/fixtures"
#endif

enum { BATCH = 256 };

struct copy {
    char *bytes;
    size_t size;
    int fd;
    char *path;
    GArray *calls; /* of the intact ring */
};

struct reading {
    bool refused, incomplete;
    size_t calls;
    size_t calls_as_expected; /* the leading ones that equal the intact ring's */
};

static bool same_call(const struct event *a, const struct event *b)
{
    return a->kind == b->kind && a->time_ns == b->time_ns &&
           memcmp(a->words, b->words, sizeof a->words) == 0;
}

static void take_event(struct copy *copy, struct reading *reading, const struct event *event)
{
    reading->incomplete |= event->kind == EVENT_LOST;
    if (event->kind > EVENT_REALLOC)
        return;
    if (reading->calls_as_expected == reading->calls && reading->calls < copy->calls->len)
        reading->calls_as_expected +=
            same_call(event, &g_array_index(copy->calls, struct event, reading->calls));
    reading->calls++;
}

/* Adds the heap calls to `kept`, unless that is NULL. */
static struct reading read_copy(struct copy *copy, GArray *kept)
{
    g_autoptr(GError) error = NULL;
    struct catalog *catalog = catalog_new();
    if (!catalog_add_file(catalog, copy->path, &error)) {
        assert_non_null(strstr(error->message, copy->path));
        catalog_free(catalog);
        return (struct reading){.refused = true};
    }
    struct reading reading = {0};
    struct trace *trace = trace_new();
    struct source *source = ring_source_open(trace, catalog, &(struct ring_source_options){0});
    while (!source->ended) {
        struct event events[BATCH];
        size_t count = source->operations->read(source, events, BATCH);
        for (const struct event *event = events; event < events + count; event++) {
            if (event->thread >= trace->threads->len || event->stack >= trace->stacks.count)
                fail_msg("an event refers to nothing");
            take_event(copy, &reading, event);
            if (kept && event->kind <= EVENT_REALLOC)
                g_array_append_val(kept, *event);
        }
    }
    reading.incomplete |= trace->damaged;
    source->operations->close(source);
    trace_free(trace);
    return reading;
}

static int make_copy(void **state)
{
    struct copy *copy = *state = g_new0(struct copy, 1);
    assert_true(g_file_get_contents(FIXTURES "/version-1.ring", &copy->bytes, &copy->size, NULL));
    copy->fd = memfd_create("ring", MFD_CLOEXEC);
    copy->path = g_strdup_printf("/proc/self/fd/%d", copy->fd);
    copy->calls = g_array_new(false, false, sizeof(struct event));
    assert_true(write_fully(copy->fd, copy->bytes, copy->size));
    assert_false(read_copy(copy, copy->calls).incomplete);
    assert_true(copy->calls->len > 1000);
    return 0;
}

static int free_copy(void **state)
{
    struct copy *copy = *state;
    close(copy->fd);
    g_array_unref(copy->calls);
    g_free(copy->path);
    g_free(copy->bytes);
    g_free(copy);
    return 0;
}

/* Most of a ring is zeros that nothing reads. */
static bool is_near_content(const struct copy *copy, size_t offset)
{
    static const char zeros[64];
    return memcmp(copy->bytes + offset - offset % sizeof zeros, zeros, sizeof zeros) != 0;
}

static void a_cut_gives_the_intact_part_and_says_so(void **state)
{
    struct copy *copy = *state;
    size_t partial = 0;
    for (size_t size = copy->size; size-- > 0;) {
        if (!is_near_content(copy, size))
            continue;
        assert_int_equal(ftruncate(copy->fd, (off_t)size), 0);
        struct reading reading = read_copy(copy, NULL);
        assert_int_equal(reading.refused, size < sizeof(struct ring_header));
        assert_true(reading.refused || reading.incomplete);
        partial += reading.calls_as_expected > 0;
    }
    assert_true(partial > RING_BLOCK_SIZE);
}

static void damage_that_costs_or_adds_calls_is_noticed(void **state)
{
    struct copy *copy = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t noticed = 0;
    for (size_t offset = 0; offset < copy->size; offset++) {
        if (!is_near_content(copy, offset))
            continue;
        char changed = (char)(copy->bytes[offset] ^ g_rand_int_range(random, 1, 256));
        assert_int_equal(pwrite(copy->fd, &changed, 1, (off_t)offset), 1);
        struct reading reading = read_copy(copy, NULL);
        assert_int_equal(pwrite(copy->fd, &copy->bytes[offset], 1, (off_t)offset), 1);

        bool is_noticed = reading.refused || reading.incomplete;
        if (!is_noticed && reading.calls != copy->calls->len)
            fail_msg("damage at %zu changed the number of calls unnoticed", offset);
        noticed += is_noticed;
    }
    assert_true(noticed > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_cut_gives_the_intact_part_and_says_so, make_copy,
                                        free_copy),
        cmocka_unit_test_setup_teardown(damage_that_costs_or_adds_calls_is_noticed, make_copy,
                                        free_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
