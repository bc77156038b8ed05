#include "reader/base/messages.h"

#include <stdio.h>
#include <unistd.h>

#include "reader/base/text.h"
#include "reader/base/units.h"

enum { FIRST_DRAW_US = 500000, REDRAW_US = 100000, BAR_WIDTH = 30 };

static int64_t next_draw_us; /* 0 while no work is under way */
static bool bar_on_screen;
static GPtrArray *held_notes;

static void erase_bar(void)
{
    if (bar_on_screen)
        (void)fputs("\r\033[K", stderr);
    bar_on_screen = false;
}

void print_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *safe = text_safe(raw);
    if (held_notes) {
        g_ptr_array_add(held_notes, g_steal_pointer(&safe));
        return;
    }
    erase_bar();
    (void)fprintf(stderr, "tracereader: %s\n", safe);
}

const GPtrArray *notes_hold(void)
{
    g_assert(!held_notes);
    held_notes = g_ptr_array_new_with_free_func(g_free);
    return held_notes;
}

void notes_release(void)
{
    g_autoptr(GPtrArray) notes = g_steal_pointer(&held_notes);
    for (unsigned i = 0; notes && i < notes->len; i++)
        print_note("%s", (const char *)g_ptr_array_index(notes, i));
}

/* A job in the background would draw over the shell's prompt. */
static bool can_draw(void)
{
    return isatty(STDERR_FILENO) && tcgetpgrp(STDERR_FILENO) == getpgrp() &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static bool is_time_to_draw(void)
{
    int64_t now_us = g_get_monotonic_time();
    if (!next_draw_us)
        next_draw_us = now_us + FIRST_DRAW_US;
    if (now_us < next_draw_us)
        return false;
    next_draw_us = now_us + REDRAW_US;
    return bar_on_screen = can_draw();
}

static void draw_bar(const char *activity, uint64_t done, uint64_t all)
{
    double share = (double)MIN(done, all) / (double)all;
    g_autofree char *filled = g_strnfill((size_t)(share * BAR_WIDTH), '=');
    (void)fprintf(stderr, "\r%s [%-*s] %3.0f%%\033[K", activity, BAR_WIDTH, filled, share * 100);
}

void progress_show(uint64_t bytes_done, uint64_t bytes_in_all)
{
    if (!is_time_to_draw())
        return;
    if (!bytes_in_all) {
        (void)fprintf(stderr, "\rReading: %s\033[K", format_bytes(bytes_done).text);
        return;
    }
    draw_bar("Reading", bytes_done, bytes_in_all);
    (void)fprintf(stderr, " of %s", format_bytes(bytes_in_all).text);
}

void progress_show_work(const char *activity, uint64_t done, uint64_t all)
{
    if (is_time_to_draw())
        draw_bar(activity, done, MAX(all, 1));
}

void progress_end(void)
{
    erase_bar();
    next_draw_us = 0;
}
