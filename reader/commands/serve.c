#include "reader/base/messages.h"
#include "reader/commands/analysis_options.h"
#include "reader/commands/command.h"
#include "reader/commands/input_program.h"
#include "reader/commands/reading.h"
#include "reader/commands/signals.h"
#include "reader/dashboard/page.h"
#include "reader/server/access.h"
#include "reader/server/monitor.h"
#include "reader/server/publisher.h"

enum { LARGEST_PORT = 65535, IDLE_US = 20 * 1000, LIVE_LAG_NS = 500 * 1000 * 1000 };

struct serve_options {
    uint64_t port;
    const char *address;
    const char *token_path;
    char **host_names;
    bool with_arguments;
};

static struct serve_options given = {.address = "127.0.0.1"};

static bool option_port(const struct option_spec *option, const char *text, GError **error)
{
    return option_count(option, text, error) &&
           (given.port <= LARGEST_PORT || fail(error, "the largest port is %d", LARGEST_PORT));
}

static bool option_address(const struct option_spec *option, const char *text, GError **error)
{
    if (!g_hostname_is_ip_address(text))
        return fail(error, "'%s' is not an IP address, such as 127.0.0.1 or ::1", text);
    return option_text(option, text, error);
}

static const struct option_group serve_group = {
    "Options",
    (const struct option_spec[]){
        {"port", 0, "N", "Listen on this port; by default, on any that is free", option_port,
         &given.port, NULL},
        {"bind", 0, "ADDRESS", "Listen on this address, and not on 127.0.0.1", option_address,
         &given.address, NULL},
        {"allow-host", 0, "NAME", "Also answer under this host name; may be repeated", option_texts,
         &given.host_names, NULL},
        {"token-file", 0, "FILE", "Take the token from this file, and not at random", option_text,
         &given.token_path, NULL},
        {"with-arguments", 0, NULL, "Show the programs' arguments, which may hold passwords",
         option_flag, &given.with_arguments, NULL},
        {0},
    },
};

static void announce(const struct serve_options *options, const struct server *server,
                     const char *token)
{
    bool is_any = g_str_equal(options->address, "0.0.0.0");
    if (!g_str_has_prefix(options->address, "127.") && !g_str_equal(options->address, "::1"))
        print_note("other machines can reach this server, and nothing is encrypted");
    g_autofree char *query = g_strconcat("token=", token, NULL);
    g_autofree char *url =
        g_uri_join(G_URI_FLAGS_NONE, "http", NULL, is_any ? "127.0.0.1" : options->address,
                   (int)server_port(server), "/", query, NULL);
    print_note("serving until Ctrl-C; open this in a browser:");
    output_printf(standard_output(), "%s\n", url);
    output_flush(standard_output());
}

static bool has_caught_up(const struct input *input)
{
    return input->live &&
           input->source->reached_ns + LIVE_LAG_NS >= (uint64_t)g_get_monotonic_time() * 1000;
}

static void serve(struct reading *reading, struct publisher *publisher, GAsyncQueue *questions)
{
    const struct input *input = reading->input;
    struct dashboard *dashboard =
        dashboard_new(reading->stream, input->symbols, *chosen_analysis_settings(), NULL);
    struct monitor *monitor = monitor_new(dashboard, questions, input->live);
    while ((input->live || !signals_interrupted()) && reading_advance(reading)) {
        if (input->live) {
            stream_merge_old_processes(reading->stream);
            stream_merge_old_threads(reading->stream);
        }
        dashboard->phase = has_caught_up(input) ? DASHBOARD_LIVE : DASHBOARD_READING;
        monitor_attend(monitor, input->live ? (int64_t)(input->source->reached_ns / 1000) : 0);
        publisher_attend(publisher, dashboard);
    }
    stream_finish(reading->stream);
    dashboard->phase = DASHBOARD_FINISHED;

    /* Until now, a program that we ran got the signals. */
    if (reading->runs_program) {
        signals_catch_interrupt();
        print_note("the program has ended; still serving until Ctrl-C");
    }
    while (!signals_interrupted() && !standard_output()->error) {
        monitor_attend(monitor, g_get_monotonic_time());
        publisher_attend(publisher, dashboard);
        g_usleep(IDLE_US);
    }
}

/* The server comes first, so that a port that is taken does not leave a program running. */
static bool listen_and_serve(const struct serve_options *options, const struct arguments *arguments,
                             struct publisher *publisher, const char *token, GError **error)
{
    g_autoptr(GAsyncQueue) questions = g_async_queue_new_full(question_unref);
    struct server_settings settings = {.address = options->address,
                                       .port = (unsigned)options->port,
                                       .token = token,
                                       .host_names = options->host_names,
                                       .resources = monitor_resources,
                                       .questions = questions};
    publisher_describe(publisher, &settings);
    struct server *server = server_start(&settings, error);
    if (!server)
        return false;
    if (!arguments->program)
        signals_catch_interrupt();
    input_keep_watching_folders();
    input_inspect_at_exit(DASHBOARD_INSPECTION);
    struct reading reading;
    input_inspect(INSPECT_RSS | INSPECT_RSS_OFTEN);
    bool opened = reading_open(&reading, arguments, true, error);
    if (opened) {
        if (!options->with_arguments)
            reading_omit_arguments(&reading);
        announce(options, server, token);
        serve(&reading, publisher, questions);
        reading_close(&reading);
    }
    server_stop(server);
    return opened;
}

static int run_serve(const struct arguments *arguments, GError **error)
{
    if (!page_is_available(error))
        return STATUS_TROUBLE;
    g_autofree char *token = access_token_new(given.token_path, error);
    if (!token)
        return STATUS_TROUBLE;
    struct publisher *publisher = publisher_new();
    bool served = listen_and_serve(&given, arguments, publisher, token, error);
    publisher_free(publisher);
    return served ? STATUS_DONE : STATUS_TROUBLE;
}

const struct command serve_command = {
    .name = "serve",
    .summary = "Show a dashboard in the browser, live or of a recording",
    .usage = INPUT_USAGE,
    .description = "Prints the address of a page with a timeline, flame graphs, call sites, "
                   "threads and latencies. It also serves /metrics for Prometheus and "
                   "/debug/pprof/heap and /debug/pprof/allocs for pprof. Whatever shows stacks "
                   "needs the token in that "
                   "address.\n" INPUT_DESCRIPTION,
    .groups = {&serve_group, &analysis_options, &input_options, &tracing_options, &filter_options},
    .examples =
        {
            {"tracereader serve -- ./prog", "Watch a program's heap while you use it."},
            {"tracereader serve prog.trace", "Explore a recording."},
            {"tracereader serve --port 9464 /run/traces", "Let Prometheus scrape a folder."},
        },
    .run = run_serve,
};
