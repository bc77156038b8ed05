#include "reader/views/block_stories.h"

#include <inttypes.h>

#include "reader/base/containers.h"
#include "reader/base/text.h"
#include "reader/base/units.h"
#include "reader/views/site_text.h"
#include "reader/views/stacks.h"

enum { FRAMES_SHOWN = 8, MOST_BAD_FREES = 3 };

struct moment_of_call {
    uint64_t time_ns;
    uint32_t thread, stack;
};

static struct moment_of_call birth_of(const struct block_life *life)
{
    return (struct moment_of_call){life->block.time_ns, life->block.thread, life->block.stack};
}

static struct moment_of_call end_of(const struct block_life *life)
{
    return (struct moment_of_call){life->end_ns, life->end_thread, life->end_stack};
}

static struct moment_of_call moment_of(const struct event *event)
{
    return (struct moment_of_call){event->time_ns, event->thread, event->stack};
}

struct page {
    struct output *out;
    const struct stream *stream;
    struct stack_printer *printer;
    unsigned frames;
    bool lacks_free_stacks;
};

static struct short_text time_of(const struct page *page, uint64_t time_ns)
{
    return format_duration(time_ns - stream_times(page->stream).start_ns);
}

static void print_call(const struct page *page, const char *what, struct moment_of_call call)
{
    output_printf(page->out, "  %s by thread %d at %s\n", what,
                  trace_thread(stream_trace(page->stream), call.thread)->tid,
                  time_of(page, call.time_ns).text);
    print_stack_start(page->printer, page->out, call.stack, page->frames);
}

static void print_free(struct page *page, const char *what, struct moment_of_call call)
{
    print_call(page, what, call);
    page->lacks_free_stacks |= call.stack == NO_STACK;
}

static void close_page(struct page *page)
{
    if (page->lacks_free_stacks)
        print_sentence(page->out,
                       "To see where each free was, trace with --free-stacks or "
                       "LIBTRACE_FREE_STACKS=1.",
                       0);
    stack_printer_free(page->printer);
}

/* A fatal free. */

static void print_bad_free(struct page *page, const struct bad_free *bad)
{
    const struct process *process = trace_process(stream_trace(page->stream), bad->call.process);
    const struct block *block = &bad->life.block;
    g_autofree char *command = text_safe(process->command);
    output_styled_printf(page->out, STYLE_WARNING, "%s (pid %d) died in %s free of 0x%" PRIx64,
                         command, process->pid,
                         bad->kind == FREED_TWICE ? "a double" : "an invalid", bad->address);
    if (bad->kind == FREED_NO_BLOCK)
        output_text(page->out, ",\nwhere no block is live or was freed lately.\n'report --address' "
                               "looks further back.\n");
    else if (bad->kind == FREED_WITHIN_BLOCK)
        output_printf(page->out, ",\nwhich is %s into a block of %s.\n",
                      format_bytes(bad->address - block->address).text,
                      format_bytes(block->size).text);
    else
        output_printf(page->out, ", a block of %s.\n", format_bytes(block->size).text);

    if (bad->kind != FREED_NO_BLOCK)
        print_call(page, "Allocated", birth_of(&bad->life));
    if (bad->kind == FREED_TWICE)
        print_free(page, "First freed", end_of(&bad->life));
    print_free(page, bad->kind == FREED_TWICE ? "Freed again" : "Freed", moment_of(&bad->call));
}

void print_bad_frees(struct output *out, const struct analysis *analysis,
                     const struct bad_frees *frees)
{
    g_autoptr(GArray) list = bad_frees_list(frees);
    if (!list->len)
        return;
    struct page page = {out, analysis->stream,
                        stack_printer_new(analysis->trace, analysis->symbols), FRAMES_SHOWN, false};
    for (unsigned i = 0; i < MIN(list->len, MOST_BAD_FREES); i++)
        print_bad_free(&page, &g_array_index(list, struct bad_free, i));
    if (list->len > MOST_BAD_FREES)
        output_printf(out, "In all, %u processes died so; --json lists them.\n", list->len);
    close_page(&page);
    output_char(out, '\n');
}

static void json_call(struct json *json, const char *key, const struct trace *trace,
                      struct stack_printer *printer, const struct moment_of_call *call)
{
    if (!call) {
        json_null(json, key);
        return;
    }
    json_open(json, key, '{');
    json_unsigned(json, "time_ns", call->time_ns);
    json_signed(json, "tid", trace_thread(trace, call->thread)->tid);
    json_stack(printer, json, call->stack);
    json_close(json, '}');
}

void json_bad_frees(struct json *json, const struct trace *trace, struct symbols *symbols,
                    const struct bad_frees *frees)
{
    g_autoptr(GArray) list = bad_frees_list(frees);
    struct stack_printer *printer = stack_printer_new(trace, symbols);
    json_open(json, "bad_frees", '[');
    FOR_EACH (const struct bad_free, bad, list) {
        bool has_block = bad->kind != FREED_NO_BLOCK;
        struct moment_of_call calls[] = {birth_of(&bad->life), end_of(&bad->life),
                                         moment_of(&bad->call)};
        json_open(json, NULL, '{');
        json_signed(json, "pid", trace_process(trace, bad->call.process)->pid);
        json_string(json, "kind", bad->kind == FREED_TWICE ? "double" : "invalid");
        json_address(json, "address", bad->address);
        json_unsigned_or_null(json, "size", has_block, bad->life.block.size);
        json_unsigned_or_null(json, "offset", has_block, bad->address - bad->life.block.address);
        json_call(json, "allocation", trace, printer, has_block ? &calls[0] : NULL);
        json_call(json, "first_free", trace, printer, bad->kind == FREED_TWICE ? &calls[1] : NULL);
        json_call(json, "free", trace, printer, &calls[2]);
        json_close(json, '}');
    }
    json_close(json, ']');
    stack_printer_free(printer);
}

/* An address. */

static void print_end(struct page *page, const struct chapter *chapter)
{
    const struct block_life *life = &chapter->life;
    bool is_known =
        stream_process_trust(page->stream, chapter->process).survivors != ANSWER_UNKNOWN;
    if (life->end_cause == CAUSE_CALL)
        print_free(page, chapter->kind == CHAPTER_MAPPING ? "Unmapped" : "Freed", end_of(life));
    else if (life->end_cause == CAUSE_ADDRESS_REUSED)
        output_printf(page->out, "  Freed unseen, before %s\n", time_of(page, life->end_ns).text);
    else if (life->end_cause >= CAUSE_PROCESS_END && is_known)
        output_printf(page->out, "  Still there at %s\n", time_of(page, life->end_ns).text);
    else
        output_text(page->out, "  Its end is unknown, since calls are missing\n");
}

static void print_chapter(struct page *page, const struct chapter *chapter)
{
    const struct trace *trace = stream_trace(page->stream);
    const struct block *block = &chapter->life.block;
    uint64_t offset = stream_filter(page->stream)->settings.address - block->address;
    output_char(page->out, '\n');
    output_style(page->out, STYLE_STRONG);
    if (chapter->kind == CHAPTER_STRAY_FREE)
        output_text(page->out, "A free while no block was known to start there");
    else
        output_printf(page->out, "Byte %" PRIu64 " of a %s of %s at 0x%" PRIx64, offset,
                      chapter->kind == CHAPTER_BLOCK ? "block" : "mapping",
                      format_bytes(block->size).text, block->address);
    output_style(page->out, STYLE_PLAIN);
    if (trace->processes->len > 1)
        output_printf(page->out, ", in process %d", trace_process(trace, chapter->process)->pid);
    output_char(page->out, '\n');
    if (chapter->kind != CHAPTER_STRAY_FREE)
        print_call(page, chapter->kind == CHAPTER_BLOCK ? "Allocated" : "Mapped",
                   birth_of(&chapter->life));
    print_end(page, chapter);
}

void print_address_story(struct output *out, const struct address_story *story,
                         struct symbols *symbols, uint64_t frames)
{
    const struct stream *stream = story->stream;
    struct page page = {out, stream, stack_printer_new(stream_trace(stream), symbols),
                        frames ? (unsigned)MIN(frames, UINT_MAX) : UINT_MAX, false};
    uint64_t address = stream_filter(stream)->settings.address;
    if (!story->count)
        output_printf(out, "No block or anonymous mapping in the trace held 0x%" PRIx64 ".\n",
                      address);
    else if (story->count > story->chapters.length)
        output_printf(out, "The last %u of %s uses of 0x%" PRIx64 "; --top 0 shows all.\n",
                      story->chapters.length, format_count(story->count).text, address);
    else
        output_printf(out, "Every use of 0x%" PRIx64 " in the trace, the oldest first.\n", address);
    for (const GList *link = story->chapters.head; link; link = link->next)
        print_chapter(&page, link->data);
    if (page.lacks_free_stacks)
        output_char(out, '\n');
    close_page(&page);
}
