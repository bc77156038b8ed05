#include "reader/analyses/latency/histogram.h"

#include <glib.h>
#include <math.h>

enum { MILLION = 1000000 };

const struct percentile percentiles[PERCENTILE_COUNT] = {
    {"25", 250000},     {"50", 500000},      {"60", 600000},   {"70", 700000},   {"75", 750000},
    {"80", 800000},     {"85", 850000},      {"90", 900000},   {"95", 950000},   {"96", 960000},
    {"97", 970000},     {"98", 980000},      {"99", 990000},   {"99.9", 999000}, {"99.99", 999900},
    {"99.999", 999990}, {"99.9999", 999999}, {"100", MILLION},
};

/* How many bits the value has after its leading `bits` + 1. */
static unsigned bits_dropped(uint64_t value, unsigned bits)
{
    return 63 - bits - (unsigned)__builtin_clzll(value | UINT64_C(1) << bits);
}

uint64_t histogram_round(uint64_t value, unsigned bits)
{
    unsigned dropped = bits_dropped(value, bits);
    return (value >> dropped << dropped) + (UINT64_C(1) << dropped) / 2;
}

/* A bucket is a value's leading HISTOGRAM_BITS + 1 bits, and how many more it has. */
static size_t bucket_of(uint64_t value)
{
    unsigned dropped = bits_dropped(value, HISTOGRAM_BITS);
    return ((size_t)dropped << HISTOGRAM_BITS) + (value >> dropped);
}

static uint64_t middle_of(size_t bucket)
{
    size_t dropped = MAX(bucket >> HISTOGRAM_BITS, 1) - 1;
    uint64_t leading = bucket - (dropped << HISTOGRAM_BITS);
    return (leading << dropped) + (UINT64_C(1) << dropped) / 2;
}

static uint64_t *page_at(struct histogram *histogram, size_t page)
{
    if (G_UNLIKELY(!histogram->pages[page]))
        histogram->pages[page] = g_new0(uint64_t, HISTOGRAM_PAGE);
    return histogram->pages[page];
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
    size_t bucket = bucket_of(value);
    page_at(histogram, bucket / HISTOGRAM_PAGE)[bucket % HISTOGRAM_PAGE]++;
    histogram->min = histogram->count ? MIN(histogram->min, value) : value;
    histogram->max = MAX(histogram->max, value);
    histogram->count++;
    histogram->total += value;
    histogram->total_of_squares += (unsigned __int128)value * value;
}

void histogram_merge(struct histogram *sum, const struct histogram *part)
{
    if (!part->count)
        return;
    for (size_t page = 0; page < HISTOGRAM_PAGES; page++)
        for (size_t i = 0; part->pages[page] && i < HISTOGRAM_PAGE; i++)
            page_at(sum, page)[i] += part->pages[page][i];
    sum->min = sum->count ? MIN(sum->min, part->min) : part->min;
    sum->max = MAX(sum->max, part->max);
    sum->count += part->count;
    sum->total += part->total;
    sum->total_of_squares += part->total_of_squares;
}

void histogram_clear(struct histogram *histogram)
{
    for (size_t page = 0; page < HISTOGRAM_PAGES; page++)
        g_free(histogram->pages[page]);
    *histogram = (struct histogram){0};
}

uint64_t histogram_value_at(const struct histogram *histogram, uint32_t millionths)
{
    uint64_t rank =
        (uint64_t)(((unsigned __int128)histogram->count * millionths + MILLION - 1) / MILLION);
    if (rank >= histogram->count)
        return histogram->max;
    uint64_t passed = 0;
    for (size_t page = 0; page < HISTOGRAM_PAGES; page++) {
        for (size_t i = 0; histogram->pages[page] && i < HISTOGRAM_PAGE; i++) {
            passed += histogram->pages[page][i];
            if (passed >= rank)
                return CLAMP(middle_of(page * HISTOGRAM_PAGE + i), histogram->min, histogram->max);
        }
    }
    return histogram->max;
}

struct distribution histogram_distribution(const struct histogram *histogram)
{
    if (!histogram->count)
        return (struct distribution){0};
    long double mean = (long double)histogram->total / histogram->count;
    long double variance =
        (long double)histogram->total_of_squares / histogram->count - mean * mean;
    struct distribution result = {
        .count = histogram->count,
        .total = histogram->total,
        .min = histogram->min,
        .max = histogram->max,
        .mean = (double)mean,
        .deviation = variance > 0 ? sqrt((double)variance) : 0,
    };
    for (size_t i = 0; i < PERCENTILE_COUNT; i++)
        result.at_percentile[i] = histogram_value_at(histogram, percentiles[i].millionths);
    return result;
}
