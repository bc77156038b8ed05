#include "reader/views/rss_parts.h"

#include "reader/base/order.h"
#include "reader/base/units.h"

static int compare_parts(const void *left, const void *right, void *parts)
{
    const uint64_t *bytes = ((const struct rss_parts *)parts)->bytes;
    return larger_first(bytes[*(const enum rss_part *)left], bytes[*(const enum rss_part *)right]);
}

static GArray *largest_first(const struct rss_parts *parts)
{
    GArray *order = g_array_new(false, false, sizeof(enum rss_part));
    for (enum rss_part part = 0; part < RSS_PART_COUNT; part++)
        g_array_append_val(order, part);
    g_array_sort_with_data(order, compare_parts, (void *)parts);
    return order;
}

static bool is_known(const struct rss_parts *parts, enum rss_part part)
{
    return part != RSS_HEAP || rss_parts_know_heap(parts);
}

static struct short_text bytes_of(const struct rss_parts *parts, enum rss_part part)
{
    return is_known(parts, part) ? format_bytes(parts->bytes[part])
                                 : (struct short_text){"unknown"};
}

char *describe_rss_parts(const struct rss_parts *parts)
{
    enum { SMALLEST_SHARE = 25, MOST_BESIDES_HEAP = 3 };
    unsigned named = 0;
    g_autoptr(GArray) order = largest_first(parts);
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < order->len; i++) {
        enum rss_part part = g_array_index(order, enum rss_part, i);
        bool matters = parts->bytes[part] >= rss_parts_total(parts) / SMALLEST_SHARE;
        /* The figure of RSS that this explains leaves the tracer out. */
        if (part == RSS_HEAP || (matters && part != RSS_TRACER && named++ < MOST_BESIDES_HEAP))
            g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", rss_part_name(part),
                                   bytes_of(parts, part).text);
    }
    return g_string_free(text, false);
}

static bool is_exit(const struct rss_parts *parts)
{
    return parts->processes && parts->occasion == RSS_AT_EXIT;
}

void print_rss_parts(struct output *out, const struct rss_parts *parts,
                     const struct rss_parts *at_exit)
{
    static const char *const meanings[RSS_PART_COUNT] = {
        [RSS_HEAP] = "live blocks",
        [RSS_ALLOCATOR] = "its free space and overhead",
        [RSS_MAPPINGS] = "the program's own, anonymous",
        [RSS_STACKS] = "of threads",
        [RSS_FILES] = "mapped ones, code included",
        [RSS_SHARED] = "shared memory",
        [RSS_TRACER] = "libtrace's ring and tables",
        [RSS_OTHER] = "zeroed static data, the kernel's pages",
    };
    bool shows_exit = is_exit(at_exit) && at_exit->time_ns != parts->time_ns;
    output_styled_printf(out, STYLE_FAINT, "\n%17s%s", "resident", shows_exit ? "    at exit" : "");
    output_char(out, '\n');
    g_autoptr(GArray) order = largest_first(parts);
    for (unsigned i = 0; i < order->len; i++) {
        enum rss_part part = g_array_index(order, enum rss_part, i);
        uint64_t bytes = parts->bytes[part];
        output_printf(out, "%6s %10s",
                      bytes ? format_share(bytes, rss_parts_total(parts)).text : "",
                      bytes_of(parts, part).text);
        if (shows_exit)
            output_printf(out, " %10s", bytes_of(at_exit, part).text);
        output_printf(out, "  %-11s", rss_part_name(part));
        output_styled(out, STYLE_FAINT, meanings[part]);
        output_char(out, '\n');
    }
}

static void write_measurement(struct json *json, const struct rss_parts *parts)
{
    static const char *const moments[RSS_OCCASION_COUNT] = {"running", "peak", "exit"};
    bool known = parts->processes != 0;
    json_unsigned_or_null(json, "bytes", known, rss_parts_total(parts));
    json_unsigned_or_null(json, "time_ns", known, parts->time_ns);
    json_unsigned_or_null(json, "processes", known, parts->processes);
    json_string(json, "moment", known ? moments[parts->occasion] : NULL);
    json_open(json, "parts", '{');
    for (enum rss_part part = 0; part < RSS_PART_COUNT; part++)
        json_unsigned_or_null(json, rss_part_name(part), known && is_known(parts, part),
                              parts->bytes[part]);
    json_close(json, '}');
}

void json_rss_parts(struct json *json, const struct rss_parts *parts,
                    const struct rss_parts *at_exit)
{
    write_measurement(json, parts);
    if (!is_exit(at_exit)) {
        json_null(json, "at_exit");
        return;
    }
    json_open(json, "at_exit", '{');
    write_measurement(json, at_exit);
    json_close(json, '}');
}
