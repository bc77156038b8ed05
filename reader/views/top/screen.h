/* The screen of `top`: which view it shows, where in that, and what each key does. */
#pragma once

#include "reader/views/top/terminal.h"
#include "reader/views/top/views.h"

enum { MOST_TABS = 7 };

struct tab {
    const struct view *view;
    struct view_choices choices;
    GString *filter;
    unsigned first_row, cursor;
    uint64_t selected_id; /* the cursor follows this row as it moves; 0 keeps it in its place */
    bool has_left_end;    /* for a view that follows its end */
};

enum prompt { NO_PROMPT, PROMPT_SEARCH, PROMPT_FILTER, PROMPT_QUIT };

struct screen {
    const struct terminal *terminal;
    struct watch *watch;
    struct tab tabs[MOST_TABS], help;
    unsigned tab_count, current;
    bool shows_help, hides_chart, is_frozen;
    bool quit_ends_program; /* the command keeps this up to date */
    bool wants_to_quit;

    enum prompt prompt;
    GString *search;
    bool search_failed;

    struct page *header, *page;
    unsigned body_rows;
    bool needs_filling;
    bool was_still; /* the page is of sites that did not move, and holds until one does */
};

struct screen *screen_new(const struct terminal *terminal, struct watch *watch);
void screen_free(struct screen *screen);

/* Fills the view anew if it `needs_filling`, and draws everything. */
void screen_draw(struct screen *screen);

/* Makes the next drawing show the watch's latest look. */
void screen_take_look(struct screen *screen);

/* Takes effect at the next drawing. */
void screen_take_key(struct screen *screen, int key);

/* For keys.c. */
void screen_fill(struct screen *screen);

static inline struct tab *screen_tab(struct screen *screen)
{
    return screen->shows_help ? &screen->help : &screen->tabs[screen->current];
}
