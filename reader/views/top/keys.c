/* What each key does. They are htop's, where it has the same thing. */
#include "reader/views/top/screen.h"

enum {
    KEY_F1 = KEY_FUNCTION + 1,
    KEY_F3 = KEY_FUNCTION + 3,
    KEY_F4 = KEY_FUNCTION + 4,
    KEY_F6 = KEY_FUNCTION + 6,
    KEY_F10 = KEY_FUNCTION + 10,
    LONGEST_ENTRY = 200,
};

static void select_row(struct screen *screen, int64_t index)
{
    struct tab *tab = screen_tab(screen);
    unsigned count = screen->page->rows->len;
    if (!count)
        return;
    tab->cursor = (unsigned)CLAMP(index, 0, (int64_t)count - 1);
    tab->selected_id = page_row(screen->page, tab->cursor)->id;
    tab->has_left_end = tab->cursor + 1 < count;
}

/* Until another is chosen, the cursor stays on whichever row comes first. */
static void go_to_start(struct tab *tab)
{
    tab->cursor = 0;
    tab->selected_id = 0;
    tab->has_left_end = true;
}

/* Text has no cursor to be seen, so it scrolls at once. */
static void move_by(struct screen *screen, int64_t rows)
{
    struct tab *tab = screen_tab(screen);
    if (!tab->view->columns)
        tab->cursor = tab->first_row + (rows > 0 ? screen->body_rows - 1 : 0);
    if (!tab->view->columns || ABS(rows) > 1)
        tab->first_row = (unsigned)MAX(tab->first_row + rows, 0);
    select_row(screen, tab->cursor + rows);
}

static void search_from(struct screen *screen, unsigned start)
{
    unsigned count = screen->page->rows->len;
    screen->search_failed = screen->search->len != 0;
    for (unsigned i = 0; i < count && screen->search_failed; i++) {
        unsigned index = (start + i) % count;
        screen->search_failed = !row_matches(page_row(screen->page, index), screen->search->str);
        if (!screen->search_failed)
            select_row(screen, index);
    }
}

static bool take_movement(struct screen *screen, int key)
{
    if (key == KEY_ARROW_UP || key == KEY_ARROW_DOWN)
        move_by(screen, key == KEY_ARROW_UP ? -1 : 1);
    else if (key == KEY_PAGE_UP || key == KEY_PAGE_DOWN)
        move_by(screen, (key == KEY_PAGE_UP ? -1 : 1) * (int64_t)screen->body_rows);
    else if (key == KEY_FIRST)
        go_to_start(screen_tab(screen));
    else if (key == KEY_LAST)
        select_row(screen, INT64_MAX);
    else
        return false;
    return true;
}

static void erase_character(GString *typed)
{
    const char *last = g_utf8_find_prev_char(typed->str, typed->str + typed->len);
    g_string_truncate(typed, last ? (size_t)(last - typed->str) : 0);
}

static void take_typing(struct screen *screen, int key)
{
    struct tab *tab = screen_tab(screen);
    bool searches = screen->prompt == PROMPT_SEARCH;
    GString *typed = searches ? screen->search : tab->filter;
    if (key == '\n' || key == KEY_ESCAPE)
        screen->prompt = NO_PROMPT;
    if (key == KEY_ESCAPE)
        g_string_truncate(typed, 0);
    else if (key == KEY_ERASE)
        erase_character(typed);
    else if (key >= ' ' && key <= UCHAR_MAX && typed->len < LONGEST_ENTRY)
        g_string_append_c(typed, (char)key);
    else if (key != KEY_F3)
        return;

    if (searches)
        search_from(screen, tab->cursor + (key == KEY_F3));
    else
        screen->needs_filling = true;
}

static void take_opening(struct screen *screen, int key)
{
    struct tab *tab = screen_tab(screen);
    if (!tab->view->columns || !screen->page->rows->len)
        return;
    select_row(screen, tab->cursor);
    const struct row *row = page_row(screen->page, tab->cursor);
    bool closes = key == '-' || key == KEY_ARROW_LEFT;
    if (closes && !row->is_open) {
        unsigned above = tab->cursor;
        while (above && row->depth &&
               !(page_row(screen->page, above)->is_open &&
                 page_row(screen->page, above)->depth < row->depth))
            above--;
        select_row(screen, above);
    } else if (key == '*') {
        tab->choices.opens_to_root = row->id;
    } else if (row->can_open) {
        bool toggles = key == '\n' || key == ' ';
        set_row_open(&tab->choices, row->id, toggles ? !row->is_open : !closes);
    }
}

static void sort_by_neighbour(struct screen *screen, bool forwards)
{
    struct tab *tab = screen_tab(screen);
    const struct table_column *columns = tab->view->columns;
    if (!columns)
        return;
    unsigned count = 1;
    while (columns[count].heading)
        count++;
    unsigned *column = &tab->choices.order.column;
    do
        *column = (*column + (forwards ? 1 : count - 1)) % count;
    while (columns[*column].is_rate && screen->watch->finished);
    go_to_start(tab);
}

static void take_view_key(struct screen *screen, int key)
{
    struct tab *tab = screen_tab(screen);
    unsigned count = screen->tab_count;
    switch (key) {
    case '\t':
    case KEY_BACK_TAB:
        screen->current = (screen->current + (key == '\t' ? 1 : count - 1)) % count;
        break;
    case '1' ... '9':
        screen->current = (unsigned)(key - '1') < count ? (unsigned)(key - '1') : screen->current;
        break;
    case '\n':
    case ' ':
    case '+':
    case '=':
    case '-':
    case '*':
    case KEY_ARROW_LEFT:
    case KEY_ARROW_RIGHT:
        take_opening(screen, key);
        break;
    case KEY_F6:
    case '>':
    case '.':
    case '<':
    case ',':
        sort_by_neighbour(screen, key != '<' && key != ',');
        break;
    case 'I':
        tab->choices.order.smallest_first ^= true;
        go_to_start(tab);
        break;
    case 'm':
        tab->choices.merging = (enum merging)((tab->choices.merging + 1) % GRAIN_COUNT);
        break;
    case 'c':
        screen->hides_chart ^= true;
        break;
    case KEY_ESCAPE:
        g_string_truncate(tab->filter, 0);
        g_string_truncate(screen->search, 0);
        break;
    case KEY_F1:
    case 'h':
    case '?':
        screen->shows_help = true;
        break;
    default:
        return;
    }
    screen->needs_filling = true;
}

static void take_command(struct screen *screen, int key)
{
    if (key == 'q' || key == KEY_F10) {
        screen->prompt = screen->quit_ends_program ? PROMPT_QUIT : NO_PROMPT;
        screen->wants_to_quit = !screen->quit_ends_program;
    } else if (key == '/' || key == KEY_F3) {
        screen->prompt = PROMPT_SEARCH;
        if (key == '/')
            g_string_truncate(screen->search, 0);
        search_from(screen, screen_tab(screen)->cursor + 1);
    } else if (key == 'n') {
        search_from(screen, screen_tab(screen)->cursor + 1);
    } else if (key == '\\' || key == KEY_F4) {
        screen->prompt = PROMPT_FILTER;
    } else if (key == 'Z') {
        screen->is_frozen ^= true;
    } else {
        take_view_key(screen, key);
    }
}

void screen_take_key(struct screen *screen, int key)
{
    screen_fill(screen);
    if (key == KEY_NEW_SIZE) {
        screen->needs_filling = true;
    } else if (key == KEY_CONTROL_C || key == KEY_HANG_UP) {
        screen->wants_to_quit = true;
    } else if (screen->prompt == PROMPT_QUIT) {
        screen->wants_to_quit = key == 'q' || key == 'y' || key == KEY_F10;
        screen->prompt = NO_PROMPT;
    } else if (take_movement(screen, key)) {
        return;
    } else if (screen->prompt != NO_PROMPT) {
        take_typing(screen, key);
    } else if (screen->shows_help) {
        screen->shows_help = false;
        screen->needs_filling = true;
    } else {
        take_command(screen, key);
    }
}
