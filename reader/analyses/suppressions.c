#include "reader/analyses/suppressions.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "reader/base/containers.h"
#include "reader/base/error.h"
#include "reader/base/text.h"
#include "reader/symbols/places.h"
#include "reader/symbols/routines.h"

enum { LARGEST_FILE = 4 << 20 };

/* `bytes` has room for one more than LARGEST_FILE. */
static bool read_bytes(const char *path, char *bytes, size_t *length, GError **error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(error, "cannot open %s: %s", path, g_strerror(errno));
    *length = fread(bytes, 1, LARGEST_FILE + 1, file);
    int problem = ferror(file) ? errno : 0;
    fclose(file);
    if (problem)
        return fail(error, "cannot read %s: %s", path, g_strerror(problem));
    return *length <= LARGEST_FILE ||
           fail(error, "%s is over 4 MiB, too large for a suppression file", path);
}

static char *read_text(const char *path, GError **error)
{
    g_autofree char *bytes = g_malloc(LARGEST_FILE + 1);
    size_t length = 0;
    if (!read_bytes(path, bytes, &length, error))
        return NULL;
    char *text = NULL;
    if (length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
        text = g_convert(bytes, (gssize)length, "UTF-8", "UTF-16", NULL, NULL, NULL);
    else if (!memchr(bytes, 0, length))
        text = g_strndup(bytes, length);
    if (!text)
        fail(error, "%s is not a text file", path);
    return text;
}

/* Editors leave byte-order marks and no-break spaces where they cannot be seen. */
static void plain_spaces_and_line_ends(GString *text)
{
    g_string_replace(text, "\xef\xbb\xbf", "", 0);
    g_string_replace(text, "\xc2\xa0", " ", 0);
    g_string_replace(text, "\r\n", "\n", 0);
    g_strdelimit(text->str, "\r", '\n');
}

/* A `#` within a word is a part of it, as in "{lambda()#1}". */
static char *without_comment(char *line)
{
    for (char *at = line; (at = strchr(at, '#')); at++)
        if (at == line || g_ascii_isspace(at[-1]))
            *at = '\0';
    return g_strstrip(line);
}

/* NULL if the line is not a rule. */
static const char *pattern_in(char *line)
{
    static const char type[] = "leak";
    if (g_ascii_strncasecmp(line, type, strlen(type)) != 0)
        return NULL;
    char *colon = line + strlen(type) + strspn(line + strlen(type), " \t");
    return *colon == ':' && colon[1] ? g_strchug(colon + 1) : NULL;
}

bool suppressions_load(GPtrArray *suppressions, const char *path, GError **error)
{
    g_autofree char *contents = read_text(path, error);
    if (!contents)
        return false;
    g_autoptr(GString) text = g_string_new(contents);
    plain_spaces_and_line_ends(text);
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", 0);
    for (unsigned i = 0; lines[i]; i++) {
        char *line = without_comment(lines[i]);
        if (!*line)
            continue;
        const char *pattern = pattern_in(line);
        if (!pattern)
            return fail(error, "%s:%u: expected leak:PATTERN, not '%.60s'", path, i + 1, line);
        g_ptr_array_add(suppressions, g_strdup(pattern));
    }
    return true;
}

static bool text_matches(const char *text, const char *pattern)
{
    if (!text)
        return false;
    bool anchored = *pattern == '^';
    for (pattern += anchored;; anchored = false) {
        size_t length = strcspn(pattern, "*$");
        size_t left = strlen(text);
        if (pattern[length] == '$')
            return (anchored ? left == length : left >= length) &&
                   strncmp(text + left - length, pattern, length) == 0;
        const char *found = memmem(text, left, pattern, length);
        if (!found || (anchored && found != text))
            return false;
        if (!pattern[length])
            return true;
        text = found + length;
        pattern += length + 1;
    }
}

/* NO_ID if none matches any of the texts, which may be NULL. */
static uint32_t first_rule(const GPtrArray *suppressions, const char *function, const char *file,
                           const char *module)
{
    for (uint32_t rule = 0; rule < suppressions->len; rule++) {
        const char *pattern = suppressions->pdata[rule];
        if (text_matches(function, pattern) || text_matches(file, pattern) ||
            text_matches(module, pattern))
            return rule;
    }
    return NO_ID;
}

/* Of operator new. */
enum { ALIGNED = 1, NOTHROW = 2, OVERLOAD_COUNT = 4 };

struct suppressor {
    const GPtrArray *suppressions;
    const struct trace *trace;
    struct symbols *symbols;
    uint32_t rule_by_call[CALL_COUNT][OVERLOAD_COUNT];
    GArray *call_matches;  /* struct match, by stack */
    GArray *frame_matches; /* struct match, by frame */
};

struct match {
    bool decided;
    uint8_t call; /* the last that it was decided for */
    uint32_t rule;
};

/* As in the first frame of LeakSanitizer's stacks, which ours lack. */
static char *allocator_function(enum trace_call call, unsigned overload)
{
    if (call == CALL_NEW || call == CALL_NEW_ARRAY)
        return g_strdup_printf("operator new%s(unsigned long%s%s)", call == CALL_NEW ? "" : "[]",
                               overload & ALIGNED ? ", std::align_val_t" : "",
                               overload & NOTHROW ? ", std::nothrow_t const&" : "");
    return call == CALL_NONE ? NULL : g_strconcat("__interceptor_", trace_call_name(call), NULL);
}

/* An event does not say which it was, but the caller's code may. OVERLOAD_COUNT if not. */
static unsigned overload_called(const struct suppressor *suppressor, uint32_t stack)
{
    if (stack == NO_STACK)
        return OVERLOAD_COUNT;
    const struct trace *trace = suppressor->trace;
    const struct frame *frame = trace_frame(trace, trace_stack(trace, stack).frame);
    struct routines *routines = symbols_routines(suppressor->symbols);
    struct destination call = routines_call_of(routines, frame);
    const struct routine *callee =
        call.kind ? routine_of(routines, trace_module(trace, frame->module), call) : NULL;
    const char *name = callee && callee->names->len == 1 ? callee->names->pdata[0] : "";
    if (!g_str_has_prefix(name, "operator new"))
        return OVERLOAD_COUNT;
    return (strstr(name, "align_val_t") ? ALIGNED : 0) | (strstr(name, "nothrow_t") ? NOTHROW : 0);
}

/* Where the overload is unknown, the rules must cover each. */
static uint32_t rule_for_call(const struct suppressor *suppressor, const struct event *event)
{
    const uint32_t *rules = suppressor->rule_by_call[event->call];
    unsigned covered = 0;
    for (unsigned overload = 0; overload < OVERLOAD_COUNT; overload++)
        covered += rules[overload] != NO_ID;
    if (covered == 0 || covered == OVERLOAD_COUNT)
        return rules[0];
    unsigned overload = overload_called(suppressor, event->stack);
    return overload < OVERLOAD_COUNT ? rules[overload] : NO_ID;
}

static void match_calls(void *state, const struct step *steps, size_t count)
{
    struct suppressor *suppressor = state;
    for (const struct step *step = steps; step < steps + count; step++) {
        const struct event *event = step->event;
        if (!(step->flags & STEP_ADDS_BLOCK) || event->call == CALL_NONE ||
            event->call >= CALL_COUNT)
            continue;
        struct match *match = array_slot(suppressor->call_matches, struct match, event->stack);
        /* Through a pointer, one stack can reach several allocators. A rule must then cover each.
         */
        if (!match->decided || (match->rule != NO_ID && match->call != event->call))
            *match = (struct match){true, event->call, rule_for_call(suppressor, event)};
    }
}

struct suppressor *suppressor_new(const GPtrArray *suppressions, struct stream *stream,
                                  struct symbols *symbols)
{
    struct owner *owner = stream_owner(stream);
    struct suppressor *suppressor = owned_new(owner, struct suppressor);
    *suppressor = (struct suppressor){
        .suppressions = suppressions,
        .trace = stream_trace(stream),
        .symbols = symbols,
        .call_matches = owned_array(owner, sizeof(struct match)),
        .frame_matches = owned_array(owner, sizeof(struct match)),
    };
    bool names_allocator = false;
    for (enum trace_call call = 0; call < CALL_COUNT; call++) {
        uint32_t *rules = suppressor->rule_by_call[call];
        for (unsigned overload = 0; overload < OVERLOAD_COUNT; overload++) {
            g_autofree char *function = allocator_function(call, overload);
            rules[overload] = first_rule(suppressions, function, NULL, NULL);
            names_allocator |= rules[overload] != NO_ID;
        }
    }
    if (names_allocator)
        stream_add_consumer_of(stream, OF_HEAP_BY_STACK, match_calls, suppressor);
    return suppressor;
}

char *suppression_place(const struct place *place)
{
    const struct location *location = &place->location;
    if (location->file && location->line)
        return g_strdup_printf("%s:%u", path_last_component(location->file), location->line);
    return place_call_name(place);
}

static uint32_t rule_for_place(const GPtrArray *suppressions, const struct place *place)
{
    uint32_t found = first_rule(suppressions, place->location.function, place->location.file,
                                place->module ? place->module->path : NULL);
    g_autofree char *name =
        found == NO_ID && (place->module || place->location.file) ? suppression_place(place) : NULL;
    for (uint32_t rule = 0; name && rule < suppressions->len; rule++) {
        const char *pattern = suppressions->pdata[rule];
        if (*pattern == '^' && g_str_has_suffix(pattern, "$") && text_matches(name, pattern))
            return rule;
    }
    return found;
}

static uint32_t rule_for_frame(struct suppressor *suppressor, uint32_t frame)
{
    struct match *match = array_slot(suppressor->frame_matches, struct match, frame);
    if (match->decided)
        return match->rule;
    *match = (struct match){true, .rule = NO_ID};
    struct place_walk walk = places_of_frame(suppressor->trace, suppressor->symbols, frame);
    for (struct place place; match->rule == NO_ID && next_place(&walk, &place);)
        match->rule = rule_for_place(suppressor->suppressions, &place);
    return match->rule;
}

uint32_t suppressor_rule(struct suppressor *suppressor, uint32_t stack)
{
    struct match by_call = *array_slot(suppressor->call_matches, struct match, stack);
    uint32_t rule = by_call.decided ? by_call.rule : NO_ID;
    while (rule == NO_ID && stack != NO_STACK) {
        struct stack_node node = trace_stack(suppressor->trace, stack);
        rule = rule_for_frame(suppressor, node.frame);
        stack = node.caller;
    }
    return rule;
}

bool suppressions_cover_module(const GPtrArray *suppressions, const char *path)
{
    return suppressions && first_rule(suppressions, NULL, NULL, path) != NO_ID;
}
