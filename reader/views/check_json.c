#include "reader/base/containers.h"
#include "reader/views/check.h"
#include "reader/views/processes.h"
#include "reader/views/site_json.h"
#include "reader/views/stacks.h"

struct document {
    struct json json;
    struct stack_printer *printer;
    uint64_t top;
};

static void open_process(struct json *json, const struct process *process)
{
    json_open(json, NULL, '{');
    json_signed(json, "pid", process->pid);
    json_string(json, "command", process->command);
}

static void write_finding(struct document *document, const struct finding *finding)
{
    struct json *json = &document->json;
    open_process(json, finding->process);
    json_unsigned_or_null(json, "value", !finding->doubt, finding->value);
    json_string(json, "note", finding->doubt);
    json_unsigned(json, "allowed", finding->allowed);
    json_sites(json, "sites", finding->sites ? finding->sites->main.sites : NULL, document->top,
               document->printer, NULL);
    if (finding->sites && finding->sites->unjoined.sites->len)
        json_sites(json, "unjoined_threads", finding->sites->unjoined.sites, document->top,
                   document->printer, NULL);
    json_close(json, '}');
}

static void write_limit(struct document *document, const struct verdict *verdict, enum limit limit)
{
    struct json *json = &document->json;
    const struct limit_verdict *result = &verdict->by_limit[limit];
    json_open(json, limit_name(limit), '{');
    json_bool(json, "passed", limit_verdict_passes(result));
    json_unsigned(json, "limit", verdict->limits.most[limit]);
    json_unsigned_or_null(json, "largest", result->measured != 0, result->largest);
    if (limit == LIMIT_LEAKED) {
        json_bool(json, "upper_bound", result->unscanned);
        json_bool(json, "lower_bound", result->cautious);
        json_string(json, "scan_note", result->why_unscanned);
    }
    json_open(json, "failures", '[');
    FOR_EACH (const struct finding, finding, result->findings)
        write_finding(document, finding);
    json_close(json, ']');
    json_close(json, '}');
}

void print_verdict_json(struct output *out, struct analysis *analysis,
                        const struct verdict *verdict, const struct report_layout *layout)
{
    struct document document = {
        {.out = out}, stack_printer_new(analysis->trace, analysis->symbols), layout->top};
    struct json *json = &document.json;
    json_open(json, NULL, '{');
    json_bool(json, "passed", verdict->passed);
    json_bool(json, "complete", figures_are_complete(&verdict->stats->all));
    json_notes(json, describe_verdict_limits(verdict));

    json_open(json, "failed_programs", '[');
    for (unsigned i = 0; i < verdict->failed_programs->len; i++) {
        open_process(json, verdict->failed_programs->pdata[i]);
        json_process_end(json, verdict->failed_programs->pdata[i]);
        json_close(json, '}');
    }
    json_close(json, ']');

    json_open(json, "limits", '{');
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (verdict->limits.given[limit])
            write_limit(&document, verdict, limit);
    json_close(json, '}');
    json_close(json, '}');
    json_end_line(json);
    stack_printer_free(document.printer);
}
