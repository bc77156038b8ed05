/* Names any addresses that a test chooses, the way that tracereader names a trace's frames.
 *
 *     symbolize now|prefetch [DEBUG_FOLDER...] < REQUESTS
 *
 * A request is a line "PATH BUILD_ID|- SIZE MTIME_NS RETURN_ADDRESS". Its answer is a line of the
 * function's start, then function, file and line for each location. Tabs separate the fields. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "reader/symbols/symbols.h"

static uint32_t add_frame(struct trace *trace, const char *request)
{
    g_auto(GStrv) fields = g_strsplit(request, "\t", 0);
    g_assert(g_strv_length(fields) == 5);
    struct module module = {
        .path = fields[0],
        .build_id = g_str_equal(fields[1], "-") ? NULL : fields[1],
        .file_size = strtoull(fields[2], NULL, 0),
        .file_mtime_ns = strtoull(fields[3], NULL, 0),
    };
    return trace_intern_frame(trace, FRAME_RETURN, trace_intern_module(trace, &module),
                              strtoull(fields[4], NULL, 0));
}

static void print_symbol(const struct symbol *symbol)
{
    printf("%" PRIu64, symbol->function_offset);
    for (uint32_t i = 0; i < symbol->count; i++) {
        const struct location *at = &symbol->locations[i];
        g_autofree char *function = g_strescape(at->function ? at->function : "", NULL);
        g_autofree char *file = g_strescape(at->file ? at->file : "", NULL);
        printf("\t%s\t%s\t%u", function, file, at->line);
    }
    putchar('\n');
}

int main(int argc, const char **argv)
{
    g_assert(argc >= 2);
    bool prefetch = g_str_equal(argv[1], "prefetch");
    struct trace *trace = trace_new();
    struct symbols *symbols = symbols_new(trace, argv + 2);

    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
    for (char request[8192]; fgets(request, sizeof request, stdin);) {
        uint32_t frame = add_frame(trace, request);
        g_array_append_val(frames, frame);
        if (prefetch)
            symbols_prefetch(symbols);
    }
    if (prefetch)
        symbols_resolve_all(symbols);
    for (guint i = 0; i < frames->len; i++)
        print_symbol(symbols_of(symbols, g_array_index(frames, uint32_t, i)));

    for (guint i = 0; i < trace->notes->len; i++)
        fprintf(stderr, "note: %s\n", (const char *)g_ptr_array_index(trace->notes, i));
    g_autofree char *hint = symbols_hint(symbols);
    if (hint)
        fprintf(stderr, "hint: %s\n", hint);
    symbols_free(symbols);
    trace_free(trace);
    return 0;
}
