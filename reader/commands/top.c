#include <signal.h>
#include <stdlib.h>

#include "reader/base/messages.h"
#include "reader/base/units.h"
#include "reader/commands/analysis_options.h"
#include "reader/commands/command.h"
#include "reader/commands/input_program.h"
#include "reader/commands/program_output.h"
#include "reader/commands/signals.h"
#include "reader/recorder/child.h"
#include "reader/views/top/header.h"
#include "reader/views/top/screen.h"

#define MILLISECOND_NS (SECOND_NS / 1000)

enum {
    PLAIN_ROWS = 10,
    SHORTEST_INTERVAL_MS = 100,
    SLICE_MS = 20,         /* of reading, between two looks at the keyboard */
    IDLE_WAIT_MS = 80,     /* after a round without events */
    ENDED_WAIT_MS = 250,   /* a signal can come just before the wait */
    LAG_MS = 1000,         /* further from the present than this is behind */
    PATIENCE_MS = 2000,    /* with a program that has been asked to end */
    READING_TO_DRAWING = 3 /* the least time for reading, as a multiple of that for drawing */
};

struct top_options {
    uint64_t interval_ns;
};

static struct top_options given;

static bool option_interval(const struct option_spec *option, const char *text, GError **error)
{
    return option_duration(option, text, error) &&
           (given.interval_ns >= SHORTEST_INTERVAL_MS * MILLISECOND_NS ||
            fail(error, "the shortest interval is %dms", SHORTEST_INTERVAL_MS));
}

static const struct option_group top_group = {
    "Options",
    (const struct option_spec[]){
        {"interval", 'd', "TIME", "Update this often (0.5s; without a terminal, 1s)",
         option_interval, &given.interval_ns, NULL},
        {0},
    },
};

struct session {
    struct reading reading;
    struct watch *watch;
    struct program_output *output; /* or NULL */
    uint64_t interval_ns;
    uint64_t events_at_last_round;
    uint64_t next_look_ns;
};

/* NULL for plain lines. Not in the session, because leave_screen() also runs at exit. */
static const struct terminal *terminal;

static uint64_t now_ns(void)
{
    return (uint64_t)g_get_monotonic_time() * 1000;
}

/* Returns whether there was nothing to read. */
static bool read_for_a_moment(struct session *session)
{
    const struct source *source = session->reading.input->source;
    for (uint64_t end_ns = now_ns() + SLICE_MS * MILLISECOND_NS; now_ns() < end_ns;) {
        uint64_t reached_ns = source->reached_ns;
        if (!reading_advance(&session->reading)) {
            watch_finish(session->watch);
            break;
        }
        if (source->reached_ns != reached_ns) {
            uint64_t before = session->events_at_last_round;
            session->events_at_last_round = watch_event_count(session->watch);
            return session->events_at_last_round == before;
        }
    }
    return false;
}

static void look(struct session *session)
{
    const struct input *input = session->reading.input;
    const struct source *source = input->source;
    struct watch *watch = session->watch;
    watch->bytes_read = source->bytes_read;
    watch->bytes_in_all = source->bytes_in_all;
    if (!watch->finished)
        watch_look(watch, !input->live || source->reached_ns + LAG_MS * MILLISECOND_NS < now_ns());
}

static void print_plain_lines(struct watch *watch)
{
    struct output *out = standard_output();
    struct page *page = page_new(out->columns, false);
    sites_view.fill(page, watch, &(struct view_choices){0});
    print_top_header(out, watch);
    output_printf(out, "%s\n", page->heading);
    for (unsigned i = 0; i < MIN(page->rows->len, PLAIN_ROWS); i++)
        output_printf(out, "%s\n", page_row(page, i)->text);
    if (!watch->finished)
        output_char(out, '\n');
    output_flush(out);
    page_free(page);
}

static void run_plain(struct session *session)
{
    struct watch *watch = session->watch;
    while (!watch->finished) {
        if (read_for_a_moment(session))
            g_usleep(IDLE_WAIT_MS * 1000UL);
        if (watch->finished || !session->reading.input->live || now_ns() < session->next_look_ns)
            continue;
        look(session);
        if (watch->is_behind || !watch->now->stats->processes->len)
            continue;
        print_plain_lines(watch);
        session->next_look_ns = now_ns() + session->interval_ns;
    }
    print_plain_lines(watch);
    print_gap_notes(watch->analysis->tally);
}

static void update_screen(struct session *session, struct screen *screen)
{
    uint64_t start_ns = now_ns();
    look(session);
    screen_take_look(screen);
    screen_draw(screen);
    uint64_t end_ns = now_ns();
    /* A first look at a large program's symbols is slow, and says nothing of the next. */
    uint64_t pause_ns = MIN(READING_TO_DRAWING * (end_ns - start_ns), SECOND_NS);
    session->next_look_ns = MAX(start_ns + session->interval_ns, end_ns + pause_ns);
}

static void take_keys(struct session *session, struct screen *screen, int wait_ms)
{
    int output_fd = session->output ? session->output->fd : -1;
    int key = terminal->read_key(wait_ms, output_fd);
    if (key == NO_KEY)
        return;
    screen->quit_ends_program = child_signal(0);
    for (; key != NO_KEY && !screen->wants_to_quit; key = terminal->read_key(0, -1)) {
        screen_take_key(screen, key);
        /* The profiles of one page must be of one moment, and the stream has moved on. */
        if (screen->needs_filling)
            look(session);
        screen_draw(screen);
    }
}

static void run_screen(struct session *session)
{
    struct watch *watch = session->watch;
    struct screen *screen = screen_new(terminal, watch);
    screen_draw(screen);
    session->next_look_ns = now_ns() + SHORTEST_INTERVAL_MS * MILLISECOND_NS;
    for (bool has_news = true; !screen->wants_to_quit && !signals_interrupted();) {
        int wait_ms = ENDED_WAIT_MS;
        if (!watch->finished) {
            wait_ms = read_for_a_moment(session) ? IDLE_WAIT_MS : 0;
            has_news = true;
            if (watch->finished)
                session->next_look_ns = 0;
        }
        has_news |= session->output && program_output_collect(session->output);
        if (has_news && !screen->is_frozen && now_ns() >= session->next_look_ns) {
            update_screen(session, screen);
            has_news = false;
        }
        take_keys(session, screen, wait_ms);
    }
    screen_free(screen);
}

/* Reading goes on meanwhile, so that it waits neither for its ring nor for its output. */
static void end_program(struct session *session)
{
    uint64_t note_ns = now_ns() + PATIENCE_MS * MILLISECOND_NS;
    for (bool runs = child_signal(SIGTERM); runs; runs = child_signal(0)) {
        if (session->watch->finished)
            g_usleep(SLICE_MS * 1000UL);
        else
            read_for_a_moment(session);
        program_output_collect(session->output);
        if (now_ns() > note_ns) {
            print_note("waiting for the program, which has been sent SIGTERM");
            note_ns = UINT64_MAX;
        }
    }
    program_output_collect(session->output);
    program_output_print(session->output, standard_output());
}

static void leave_screen(void)
{
    terminal->close();
    notes_release();
}

static void run_on_terminal(struct session *session)
{
    signals_catch_interrupt();
    signals_before_dying(terminal->restore_in_haste);
    session->reading.input->shows_progress = false;
    session->watch->program_output = session->output ? &session->output->lines : NULL;
    if (terminal->open()) {
        session->watch->notes = notes_hold();
        atexit(leave_screen);
        run_screen(session);
        leave_screen();
    } else {
        print_note("cannot use the terminal");
    }
    if (session->output)
        end_program(session);
}

static bool open_session(struct session *session, const struct arguments *arguments, GError **error)
{
    if (terminal && arguments->program) {
        session->output = program_output_divert(error);
        if (!session->output)
            return false;
    }
    input_inspect(INSPECT_RSS | INSPECT_RSS_OFTEN);
    bool opened = reading_open(&session->reading, arguments, true, error);
    if (session->output)
        program_output_end_diversion(session->output);
    return opened;
}

static int run_top(const struct arguments *arguments, GError **error)
{
    standard_output(); /* it must learn of the terminal before that is diverted */
    terminal = terminal_find();
    uint64_t usual_ns = terminal ? SECOND_NS / 2 : SECOND_NS;
    struct session session = {.interval_ns = given.interval_ns ?: usual_ns};
    bool opened = open_session(&session, arguments, error);
    if (opened) {
        struct reading *reading = &session.reading;
        session.watch =
            watch_new(reading->stream, reading->input->symbols, chosen_analysis_settings());
        (terminal ? run_on_terminal : run_plain)(&session);
        reading_close(reading);
    }
    g_clear_pointer(&session.output, program_output_free);
    return opened ? STATUS_DONE : STATUS_TROUBLE;
}

const struct command top_command = {
    .name = "top",
    .summary = "Watch the heap and its call sites live, in the terminal",
    .usage = INPUT_USAGE,
    .description = "Shows memory over time, rates, call sites with their stacks, threads, tasks "
                   "and latency. The keys are those of htop, and F1 lists them. Quitting ends a "
                   "program that was run with '--', and no other. Without a terminal, it prints "
                   "plain lines.\n" INPUT_DESCRIPTION,
    .groups = {&top_group, &analysis_options, &input_options, &tracing_options, &filter_options},
    .examples =
        {
            {"tracereader top -p 1234", "Watch a running, preloaded process."},
            {"tracereader top --latency -- ./server", "Run a program, and also time its calls."},
            {"tracereader top prog.trace", "Browse a recording."},
            {"tracereader top --interval 1min -p 1234 >heap.log", "Log the largest sites."},
        },
    .run = run_top,
};
