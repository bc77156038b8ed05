/* A site is judged as a whole, as users see it. Blocks move between its stacks, as when a cache is
 * filled from one place and renewed from another, so one stack's rise proves nothing. */
#include "reader/analyses/growth/rising_sites.h"

#include <stdlib.h>

#include "reader/analyses/growth/resizes.h"
#include "reader/base/containers.h"

enum { FEWEST_RISES = 3 };

/* A stack, as a member of its site. */
struct member {
    uint32_t stack;
    const struct stack_levels *levels;
    const struct code *code;  /* the line that `callers` has reached, or NULL after the last */
    struct code_walk callers; /* those that are left */
    bool may_gain;            /* if not, only its losses count */
    bool is_of_container;     /* its site still grows by resizes */
};

struct judge {
    unsigned first, last; /* the epochs that are judged, both included */
    unsigned end;         /* gains count up to here: `last`, or a container's later resize */
    unsigned fewest_rises, least_gain_per_loss;
    const struct judging *by;
    GArray *rising; /* struct rising_stack */
};

/* With the blocks that were being replaced, so that it falls when those are freed for good. */
static uint64_t floor_of_whole(const struct level_history *history, unsigned epoch)
{
    uint64_t sum = history->whole.closed ? history->whole.closed[epoch].floor.bytes : 0;
    for (unsigned i = 0; i < site_table_count(&history->stacks); i++) {
        const struct stack_levels *levels = site_table_at(&history->stacks, i);
        if (levels->closed && levels->closed[epoch].is_bridged)
            sum += levels->closed[epoch].floor.bytes;
    }
    return sum;
}

static bool has_floors(const struct level_history *history)
{
    for (unsigned i = 0; i < site_table_count(&history->stacks); i++)
        if (((const struct stack_levels *)site_table_at(&history->stacks, i))->closed)
            return true;
    return history->whole.closed != NULL;
}

/* Moments at which nothing rose do not show that the program was idle. */
static bool is_after_work(const struct judge *judge, const struct level_history *history,
                          unsigned epoch)
{
    if (!judge->by->moments_until_ns)
        return !history->busy[epoch];
    return history->start_ns + epoch * history->epoch_ns > judge->by->moments_until_ns ||
           !floor_of_whole(history, epoch);
}

static void choose_epochs(struct judge *judge, const struct level_history *history)
{
    if (!has_floors(history))
        return;
    unsigned last = history->closed_count - 1;
    while (last && is_after_work(judge, history, last))
        last--;
    for (unsigned half = last / 2;
         last > half && floor_of_whole(history, last) < floor_of_whole(history, last - 1);)
        last--;
    judge->first = 1;
    judge->last = judge->end = last;
}

/* Of hundreds of stacks that go up and down, some rise over a few moments by chance. */
static void allow_for_chance(struct judge *judge, const struct level_history *history)
{
    unsigned falling = 0;
    for (unsigned i = 0; i < site_table_count(&history->stacks); i++) {
        const struct stack_levels *levels = site_table_at(&history->stacks, i);
        bool falls = false;
        for (unsigned epoch = judge->first; levels->closed && epoch < judge->last; epoch++)
            falls |= levels->closed[epoch + 1].floor.bytes < levels->closed[epoch].floor.bytes;
        falling += falls;
    }
    judge->fewest_rises += 2 * g_bit_storage(falling) / 3;
    judge->least_gain_per_loss *= 4;
}

/* It rises again and again, lately too, and gives little back. */
static bool keeps_rising(const struct judge *judge, const struct epoch_level *epochs)
{
    uint64_t gained = 0;
    uint64_t lost = 0;
    unsigned rises = 0;
    for (unsigned epoch = judge->first + 1; epoch <= judge->last; epoch++) {
        uint64_t before = epochs[epoch - 1].floor.bytes;
        uint64_t after = epochs[epoch].floor.bytes;
        rises += after > before;
        gained += after - MIN(before, after);
        lost += before - MIN(before, after);
    }
    uint64_t now = epochs[judge->last].floor.bytes;
    uint64_t lately = epochs[judge->last - (judge->last - judge->first + 2) / 3].floor.bytes;
    /* A site that turns over goes up and down by chance, and its estimate more so. */
    uint64_t by_chance =
        judge->by->sample_interval
            ? MIN(2 * lost, estimate_largest_error(2 * lately, judge->by->sample_interval))
            : lost;
    return rises >= judge->fewest_rises && lost <= gained / judge->least_gain_per_loss &&
           now > lately + by_chance && now - lately >= gained / 20;
}

/* Its survivors are old as well as young, or it gained more than all that may have been freed. */
static bool is_more_than_turnover(const struct judge *judge, const struct stack_levels *levels)
{
    uint64_t first = levels->closed[judge->first].floor.bytes;
    uint64_t middle = levels->closed[(judge->first + judge->last + 1) / 2].floor.bytes;
    if (middle >= first + (levels->closed[judge->last].floor.bytes - first) / 5)
        return true;
    return judge->by->past.frees >= 0 &&
           levels->calls_gained >= 2 * judge->by->past.frees + FEWEST_RISES;
}

static bool grows(const struct judge *judge, const struct stack_levels *levels)
{
    bool has_only_survivors = judge->by->past.exists && levels->has_live_samples;
    return keeps_rising(judge, levels->closed) &&
           (!has_only_survivors || is_more_than_turnover(judge, levels));
}

/* `epochs` is zeroed room for the result's. */
static struct stack_levels sum_levels(const struct member *members, size_t count,
                                      unsigned epoch_count, struct epoch_level *epochs)
{
    struct stack_levels sum = {.closed = epochs};
    for (const struct member *member = members; member < members + count; member++) {
        for (unsigned epoch = 0; epoch < epoch_count; epoch++)
            amount_add(&epochs[epoch].floor, member->levels->closed[epoch].floor);
        sum.has_live_samples |= member->levels->has_live_samples;
        sum.calls_gained += member->levels->calls_gained;
        sum.additions += member->levels->additions;
    }
    return sum;
}

/* One stack's single step, with two others' small ones, makes as many rises as a leak does. */
static bool is_one_step(const struct judge *judge, const struct epoch_level *epochs)
{
    uint64_t gained = 0, largest = 0;
    for (unsigned epoch = judge->first + 1; epoch <= judge->last; epoch++) {
        uint64_t after = epochs[epoch].floor.bytes;
        uint64_t rise = after - MIN(epochs[epoch - 1].floor.bytes, after);
        gained += rise;
        largest = MAX(largest, rise);
    }
    return gained - largest < largest / 8;
}

static bool site_grows(const struct judge *judge, const struct member *members, size_t count)
{
    struct epoch_level epochs[MOST_EPOCHS] = {0};
    struct stack_levels sum = sum_levels(members, count, judge->last + 1, epochs);
    return grows(judge, &sum) && !is_one_step(judge, epochs);
}

/* Marks the site's first member. Between its resizes, a container's program can look idle. */
static void look_for_container(struct judge *judge, const struct level_history *history,
                               struct member *members, size_t count)
{
    struct epoch_level epochs[MOST_EPOCHS] = {0};
    struct stack_levels sum = sum_levels(members, count, history->closed_count, epochs);
    uint64_t elapsed_ns = history->present_ns - MIN(history->start_ns, history->present_ns);
    struct resize_bounds bounds = {
        .last_busy = judge->last,
        .count = history->closed_count,
        .present = MAX((double)elapsed_ns / (double)history->epoch_ns, history->closed_count),
        .least_block = 2 * judge->by->sample_interval,
    };
    unsigned epoch = epoch_of_latest_resize(&sum, bounds);
    members->is_of_container = epoch != 0;
    judge->end = MAX(judge->end, epoch);
}

/* A stack that may gain does so from its first floor. Any other loses from its highest start of an
 * epoch: floors would miss what it handed to other stacks within one. Blocks that merely came and
 * went are no loss. */
static int64_t change_of(const struct judge *judge, const struct member *member)
{
    const struct epoch_level *epochs = member->levels->closed;
    uint64_t last = epochs[judge->end].floor.bytes;
    if (member->may_gain)
        return (int64_t)(last - epochs[judge->first].floor.bytes);
    uint64_t highest = last;
    for (unsigned epoch = judge->first; epoch < judge->end; epoch++)
        if (epochs[epoch].floor.bytes > last)
            highest = MAX(highest, epochs[epoch].first_bytes);
    return -(int64_t)(highest - last);
}

static uint64_t net_gain(const struct judge *judge, const struct member *members, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (uint64_t)change_of(judge, &members[i]);
    return (int64_t)sum > 0 ? sum : 0;
}

static int compare_codes(const void *left, const void *right)
{
    const struct code *a = ((const struct member *)left)->code;
    const struct code *b = ((const struct member *)right)->code;
    return larger_first(a ? a->id + 1 : 0, b ? b->id + 1 : 0);
}

/* How many of the sorted members, at least one, are at the same line as the first. */
static size_t run_length(const struct member *members, size_t count)
{
    size_t length = 1;
    while (length < count && members[length].code == members->code)
        length++;
    return length;
}

static uint64_t part_of(uint64_t value, uint64_t part, uint64_t whole)
{
    return (uint64_t)((unsigned __int128)value * part / whole);
}

static void add_stack(const struct judge *judge, const struct member *member, uint64_t bytes)
{
    struct amount first = member->levels->closed[judge->first].floor;
    struct amount last = member->levels->closed[judge->end].floor;
    g_assert(last.bytes > first.bytes); /* only a net gain is given a share */
    uint64_t blocks =
        part_of(last.blocks - MIN(first.blocks, last.blocks), bytes, last.bytes - first.bytes);
    struct rising_stack rising = {member->stack, {bytes, blocks}, .held_bytes = last.bytes};
    g_array_append_val(judge->rising, rising);
}

/* Shares a gain among the callers by their own net gains, so that a loss is set against the stacks
 * that are most like it. Stacks that read the same to their end are each a caller. */
static void share_gain(const struct judge *judge, struct member *members, size_t count,
                       uint64_t bytes)
{
    if (count == 1) {
        add_stack(judge, members, bytes);
        return;
    }
    do {
        for (size_t i = 0; i < count; i++)
            members[i].code = next_code(&members[i].callers);
    } while (members->code && run_length(members, count) == count);
    qsort(members, count, sizeof *members, compare_codes);

    uint64_t whole = 0;
    for (size_t i = 0, length; i < count; i += length) {
        length = members[i].code ? run_length(members + i, count - i) : 1;
        whole += net_gain(judge, members + i, length);
    }
    for (size_t i = 0, length; whole && i < count; i += length) {
        length = members[i].code ? run_length(members + i, count - i) : 1;
        uint64_t share = part_of(bytes, net_gain(judge, members + i, length), whole);
        if (share)
            share_gain(judge, members + i, length, share);
    }
}

static uint64_t floor_of_site(const struct member *members, size_t count, unsigned epoch)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += members[i].levels->closed[epoch].floor.bytes;
    return sum;
}

static uint64_t rise_of(const struct judge *judge, const struct member *member)
{
    uint64_t last = member->levels->closed[judge->end].floor.bytes;
    return last - MIN(member->levels->closed[judge->first].floor.bytes, last);
}

/* The stacks that it has left behind gave back nothing: their blocks were replaced. */
static void add_container(const struct judge *judge, const struct member *members, size_t count)
{
    uint64_t first = floor_of_site(members, count, judge->first);
    uint64_t last = floor_of_site(members, count, judge->end);
    uint64_t gross = 0;
    for (size_t i = 0; i < count; i++)
        gross += rise_of(judge, &members[i]);
    for (size_t i = 0; last > first && i < count; i++)
        if (rise_of(judge, &members[i]))
            add_stack(judge, &members[i],
                      part_of(last - first, rise_of(judge, &members[i]), gross));
}

/* A site that does not grow as a whole may still hide a stack that does, beside a large cache. */
static void judge_site(const struct judge *of_all, struct member *members, size_t count)
{
    struct judge own = *of_all;
    const struct judge *judge = &own;
    /* A container's last resize may lie within the shutdown that frees this site. */
    if (floor_of_site(members, count, own.end) < floor_of_site(members, count, own.last))
        own.end = own.last;
    bool grows_as_whole = site_grows(judge, members, count);
    uint64_t gross = 0;
    for (struct member *member = members; member < members + count; member++) {
        member->may_gain =
            rise_of(judge, member) && (grows_as_whole || grows(judge, member->levels));
        gross += member->may_gain ? (uint64_t)change_of(judge, member) : 0;
    }
    uint64_t net = net_gain(judge, members, count);
    if (net && (grows_as_whole || net >= gross / 2))
        share_gain(judge, members, count, net);
}

struct rising_sites find_rising_sites(const struct level_history *history,
                                      const struct judging *judging)
{
    struct judge judge = {.fewest_rises = FEWEST_RISES,
                          .least_gain_per_loss = 4,
                          .by = judging,
                          .rising = g_array_new(false, false, sizeof(struct rising_stack))};
    choose_epochs(&judge, history);
    if (judge.last < judge.first + FEWEST_RISES)
        return (struct rising_sites){.stacks = judge.rising};
    if (judging->moments_until_ns)
        allow_for_chance(&judge, history);

    g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct member));
    for (unsigned i = 0; i < site_table_count(&history->stacks); i++) {
        struct member member = {.stack = site_table_stack_at(&history->stacks, i),
                                .levels = site_table_at(&history->stacks, i)};
        if (!member.levels->closed)
            continue;
        member.callers = folded_walk(judging->folding, member.stack, NULL);
        member.code = next_code(&member.callers);
        g_array_append_val(all, member);
    }
    g_array_sort(all, compare_codes);
    for (size_t i = 0, length; i < all->len; i += length) {
        struct member *site = &g_array_index(all, struct member, i);
        length = run_length(site, all->len - i);
        look_for_container(&judge, history, site, length);
    }
    for (size_t i = 0, length; i < all->len; i += length) {
        struct member *site = &g_array_index(all, struct member, i);
        length = run_length(site, all->len - i);
        if (site->is_of_container)
            add_container(&judge, site, length);
        else
            judge_site(&judge, site, length);
    }
    struct rising_sites result = {history->start_ns + judge.first * history->epoch_ns,
                                  history->start_ns + judge.end * history->epoch_ns, judge.rising};
    FOR_EACH (struct rising_stack, stack, result.stacks) {
        stack->from_ns = result.from_ns;
        stack->to_ns = result.to_ns;
    }
    return result;
}
