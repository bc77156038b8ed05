/* libFuzzer target for the ring reader, and for the stream that counts what it delivers. */
#include <sys/mman.h>
#include <unistd.h>

#include "reader/analyses/stats.h"
#include "reader/base/descriptor.h"
#include "reader/sources/ring/ring_source.h"
#include "reader/sources/untraceable.h"
#include "tests/fuzz/source_check.h"

enum { STRETCH = 32, PLACE_TRIES = 64 };

/* The real ones would open whatever path the input holds. */
const char *untraceable_reason(G_GNUC_UNUSED const char *path)
{
    return NULL;
}

char *only_untraced_executable(G_GNUC_UNUSED const char *path, G_GNUC_UNUSED bool was_given_preload)
{
    return NULL;
}

bool has_linked_allocator(G_GNUC_UNUSED const char *path)
{
    return false;
}

bool is_go_without_exec(G_GNUC_UNUSED const char *path)
{
    return false;
}

enum private_allocator private_allocator_in(G_GNUC_UNUSED const char *path)
{
    return PRIVATE_ALLOCATOR_UNKNOWN;
}

bool is_named_as_allocator(G_GNUC_UNUSED const char *path)
{
    return false;
}

static void feed(void *stream, const struct event *events, size_t count)
{
    stream_feed(stream, events, count);
}

static void count_events(struct source *source)
{
    struct stream *stream = stream_new(source->trace, NULL);
    struct tally *tally = tally_new(stream);
    read_and_check(source, feed, stream);
    stream_finish(stream);
    stats_free(stats_new(tally, true));
    stream_free(stream);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    require(write_fully(fd, data, size));
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(GError) error = NULL;
    struct catalog *catalog = catalog_new();
    if (catalog_add_file(catalog, path, &error)) {
        struct trace *trace = trace_new();
        struct source *source = ring_source_open(trace, catalog, &(struct ring_source_options){0});
        uint64_t end_ns;
        require(source->operations->find_end_time(source, &end_ns));
        count_events(source);
        source->operations->close(source);
        trace_free(trace);
    } else {
        require(error != NULL);
        catalog_free(catalog);
    }
    close(fd);
    return 0;
}

/* A ring is mostly zeros, and what counts most is at the start of a page. */
static size_t pick_place(const uint8_t *data, size_t size, GRand *random)
{
    size_t at = 0;
    for (int tries = 0; tries < PLACE_TRIES; tries++) {
        at = (size_t)g_rand_int_range(random, 0, (int)size);
        if (g_rand_boolean(random))
            at = at - at % RING_BLOCK_SIZE + at % (sizeof(struct ring_header) / 2);
        if (at < size && data[at])
            break;
    }
    return MIN(at - at % sizeof(uint64_t), size - STRETCH);
}

/* Everything in a ring has a fixed place, so a change must not move what follows it. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    if (size < STRETCH || g_rand_int_range(random, 0, 32) == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    LLVMFuzzerMutate(data + pick_place(data, size, random), STRETCH, STRETCH);
    return size;
}
