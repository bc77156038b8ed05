/* Lists what a cursor gives, from C++: list PATH [LIMIT] */
#include <libtrace/cursor.h>
#include <libtrace/events.h>

#include <iostream>
#include <memory>
#include <string>

static std::string text(const char *maybe)
{
    return maybe ? maybe : "-";
}

static void print_allocation(const libtrace_cursor_allocation *allocation, void *cursor)
{
    std::cout << "allocation\t" << allocation->time_ns << '\t' << text(allocation->call) << '\t'
              << allocation->address << '\t' << allocation->size;
    const char *module = nullptr;
    uint64_t offset = 0;
    if (libtrace_cursor_frame(static_cast<libtrace_cursor *>(cursor), 0, &module, &offset))
        std::cout << '\t' << text(module) << '\t' << offset;
    std::cout << '\n';
}

static void print_event(const libtrace_cursor_event *event, void * /* data */)
{
    std::cout << "event\t" << event->kind << '\t' << text(event->name);
    for (size_t i = 0; i < event->field_count; i++) {
        const libtrace_cursor_field &field = event->fields[i];
        std::cout << '\t' << field.name << '=';
        if (field.type == LIBTRACE_CURSOR_STRING)
            std::cout << field.as.string;
        else if (field.type == LIBTRACE_CURSOR_DOUBLE)
            std::cout << field.as.real;
        else if (field.type == LIBTRACE_CURSOR_BYTES)
            std::cout << field.size;
        else
            std::cout << field.as.integer;
    }
    std::cout << '\n';
}

int main(int argc, char **argv)
{
    const std::unique_ptr<libtrace_cursor, void (*)(libtrace_cursor *)> owner(
        libtrace_cursor_open_path(argv[1]), libtrace_cursor_close);
    libtrace_cursor *cursor = owner.get();
    if (!cursor) {
        std::cout << libtrace_cursor_error() << '\n';
        return 3;
    }
    libtrace_cursor_on_allocation(cursor, print_allocation, cursor);
    libtrace_cursor_on_event(cursor, print_event, nullptr);
    libtrace_cursor_on_lifecycle(
        cursor,
        [](auto *change, void *) {
            std::cout << "lifecycle\t" << change->kind << '\t' << text(change->text) << '\t'
                      << change->value << '\n';
        },
        nullptr);
    libtrace_cursor_on_counter(
        cursor,
        [](auto *counter, void *) {
            std::cout << "counter\t" << counter->name << '\t' << counter->value << '\n';
        },
        nullptr);
    libtrace_cursor_on_span(
        cursor,
        [](auto *span, void *) {
            std::cout << "span\t" << span->name << '\t' << span->cut << '\n';
        },
        nullptr);
    const size_t limit = argc > 2 ? std::strtoul(argv[2], nullptr, 10) : 0;
    while (libtrace_cursor_wait(cursor, -1) > 0) {
        const int64_t made = libtrace_cursor_poll(cursor, limit);
        std::cout << "polled\t" << made << '\n';
    }
}
