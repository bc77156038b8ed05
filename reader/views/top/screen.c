#include "reader/views/top/screen.h"

#include "reader/base/text.h"
#include "reader/views/memory_chart.h"
#include "reader/views/top/header.h"

enum {
    NARROWEST_TEXT = 60, /* the views of other commands are laid out for no less */
    FEWEST_ROWS_FOR_HEADER = 9,
    FEWEST_ROWS_FOR_CHART = 18,
    FEWEST_ROWS_FOR_GAP = 28,
    FEWEST_COLUMNS_FOR_CHART = 44,
    MOST_CHART_ROWS = 10,
};

static struct tab new_tab(const struct view *view)
{
    return (struct tab){
        .view = view,
        .choices.open_rows = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .filter = g_string_new(NULL),
    };
}

static void clear_tab(struct tab *tab)
{
    g_hash_table_unref(tab->choices.open_rows);
    g_string_free(tab->filter, true);
}

struct screen *screen_new(const struct terminal *terminal, struct watch *watch)
{
    static const struct view *const views[MOST_TABS] = {
        &sites_view,   &threads_view, &processes_view, &tasks_view,
        &latency_view, &summary_view, &output_view,
    };
    struct screen *screen = g_new(struct screen, 1);
    *screen = (struct screen){
        .terminal = terminal,
        .watch = watch,
        .help = new_tab(&help_view),
        .tab_count = watch->program_output ? MOST_TABS : MOST_TABS - 1,
        .search = g_string_new(NULL),
        .needs_filling = true,
    };
    for (unsigned i = 0; i < screen->tab_count; i++)
        screen->tabs[i] = new_tab(views[i]);
    return screen;
}

void screen_free(struct screen *screen)
{
    for (unsigned i = 0; i < screen->tab_count; i++)
        clear_tab(&screen->tabs[i]);
    clear_tab(&screen->help);
    g_string_free(screen->search, true);
    g_clear_pointer(&screen->header, page_free);
    g_clear_pointer(&screen->page, page_free);
    g_free(screen);
}

static struct page *make_header(const struct screen *screen, struct terminal_size size)
{
    struct page *header = page_new(size.columns, true);
    if (screen->shows_help || size.rows < FEWEST_ROWS_FOR_HEADER)
        return header;
    const struct watch *watch = screen->watch;
    const struct stats *stats = watch->now->stats;
    print_top_header(header->out, watch);
    if (!screen->hides_chart && size.rows >= FEWEST_ROWS_FOR_CHART &&
        size.columns >= FEWEST_COLUMNS_FOR_CHART)
        print_memory_panel(header->out, watch->analysis->timeline, stats->times.start_ns,
                           MIN(size.rows / 6, MOST_CHART_ROWS), stats->all.peak_bytes.known);
    if (size.rows >= FEWEST_ROWS_FOR_GAP)
        output_char(header->out, '\n');
    page_end_lines(header);
    return header;
}

static void fill_header(struct screen *screen)
{
    struct terminal_size size = screen->terminal->size();
    g_clear_pointer(&screen->header, page_free);
    screen->header = make_header(screen, size);
    unsigned taken = screen->header->rows->len + (screen->page->heading ? 3 : 2);
    screen->body_rows = MAX(size.rows, taken + 1) - taken;
}

void screen_take_look(struct screen *screen)
{
    if (screen->was_still && watch_is_still(screen->watch))
        fill_header(screen);
    else
        screen->needs_filling = true;
}

void screen_fill(struct screen *screen)
{
    if (!screen->needs_filling)
        return;
    screen->needs_filling = false;
    struct terminal_size size = screen->terminal->size();
    struct tab *tab = screen_tab(screen);
    g_clear_pointer(&screen->page, page_free);
    screen->page =
        page_new(tab->view->columns ? size.columns : MAX(size.columns, NARROWEST_TEXT), true);
    tab->view->fill(screen->page, screen->watch, &tab->choices);
    screen->was_still = tab->view == &sites_view && watch_is_still(screen->watch);
    if (tab->filter->len)
        page_filter(screen->page, tab->filter->str);
    fill_header(screen);

    for (unsigned i = 0; tab->selected_id && i < screen->page->rows->len; i++)
        if (page_row(screen->page, i)->id == tab->selected_id)
            tab->cursor = i;
    if (tab->view->follows_end && !tab->has_left_end)
        tab->cursor = screen->page->rows->len;
}

static void keep_cursor_in_sight(const struct screen *screen, struct tab *tab)
{
    unsigned count = screen->page->rows->len;
    unsigned height = screen->body_rows;
    tab->cursor = MIN(tab->cursor, MAX(count, 1) - 1);
    tab->first_row = CLAMP(tab->first_row, MAX(tab->cursor + 1, height) - height, tab->cursor);
    tab->first_row = MIN(tab->first_row, MAX(count, height) - height);
}

/* Where they do not all fit, the others are only their numbers. */
static void print_tabs(struct output *out, struct screen *screen)
{
    size_t width = 0;
    for (unsigned i = 0; i < screen->tab_count; i++)
        width += strlen(screen->tabs[i].view->title) + strlen(" 1  ");
    for (unsigned i = 0; i < screen->tab_count; i++) {
        bool chosen = i == screen->current;
        output_style(out, chosen ? STYLE_CHOSEN : STYLE_FAINT);
        output_printf(out, " %u ", i + 1);
        output_style(out, chosen ? STYLE_CHOSEN : STYLE_PLAIN);
        if (chosen || width <= out->columns)
            output_printf(out, "%s ", screen->tabs[i].view->title);
        output_style(out, STYLE_PLAIN);
    }
}

static void print_key(struct output *out, const char *key, const char *action)
{
    output_printf(out, "%s ", key);
    output_styled(out, STYLE_CHOSEN, action);
    output_char(out, ' ');
}

static void print_prompt(struct output *out, const char *label, const GString *typed, bool failed)
{
    output_styled(out, STYLE_STRONG, label);
    output_safe(out, typed->str);
    output_styled(out, STYLE_CHOSEN, " ");
    output_styled(out, STYLE_WARNING, failed ? "  no match  " : "  ");
    print_key(out, "Enter", "Done");
    print_key(out, "Esc", "Clear");
}

static void print_keys(struct output *out, struct screen *screen)
{
    const struct tab *tab = screen_tab(screen);
    if (screen->is_frozen)
        output_styled(out, STYLE_WARNING, "FROZEN (Z) ");
    if (tab->filter->len) {
        g_autofree char *safe = text_safe(tab->filter->str);
        output_styled_printf(out, STYLE_WARNING, "Only '%s' ", safe);
    }
    print_key(out, "F1", "Help");
    print_key(out, "q", "Quit");
    print_key(out, "Tab", "View");
    print_key(out, "F3", "Search");
    print_key(out, "F4", "Filter");
    if (tab->view->columns)
        print_key(out, "F6", "Sort");
    if (tab->view == &sites_view) {
        print_key(out, "Enter", "Callers");
        print_key(out, "*", "Stack");
    }
}

static void print_last_line(struct output *out, struct screen *screen)
{
    if (screen->prompt == PROMPT_SEARCH) {
        print_prompt(out, "Search: ", screen->search, screen->search_failed);
    } else if (screen->prompt == PROMPT_FILTER) {
        print_prompt(out, "Filter: ", screen_tab(screen)->filter, !screen->page->rows->len);
    } else if (screen->prompt == PROMPT_QUIT) {
        output_styled(out, STYLE_WARNING, "Quitting ends the program. ");
        print_key(out, "q or y", "Quit");
        print_key(out, "Esc", "Stay");
    } else if (screen->shows_help) {
        print_key(out, "Esc", "Back");
    } else {
        print_keys(out, screen);
    }
}

static void draw_printed(struct screen *screen, unsigned row, enum line_look look,
                         void (*print)(struct output *out, struct screen *screen))
{
    struct output *out = screen->header->out;
    print(out, screen);
    g_autofree char *text = output_take_text(out);
    screen->terminal->draw_line(row, text, look);
}

void screen_draw(struct screen *screen)
{
    screen_fill(screen);
    const struct terminal *terminal = screen->terminal;
    const struct page *page = screen->page;
    struct tab *tab = screen_tab(screen);
    keep_cursor_in_sight(screen, tab);

    unsigned row = 0;
    for (; row < screen->header->rows->len; row++)
        terminal->draw_line(row, page_row(screen->header, row)->text, LOOK_PLAIN);
    if (screen->shows_help)
        terminal->draw_line(row++, "Help for tracereader top", LOOK_HEADING);
    else
        draw_printed(screen, row++, LOOK_TABS, print_tabs);
    if (page->heading)
        terminal->draw_line(row++, page->heading, LOOK_HEADING);

    for (unsigned i = tab->first_row; i < tab->first_row + screen->body_rows; i++) {
        const struct row *line = i < page->rows->len ? page_row(page, i) : NULL;
        bool selected =
            line && i == tab->cursor &&
            (line->id || (screen->search->len && row_matches(line, screen->search->str)));
        terminal->draw_line(row++, line ? line->text : "", selected ? LOOK_SELECTED : LOOK_PLAIN);
    }
    draw_printed(screen, row, LOOK_PLAIN, print_last_line);
    terminal->show();
}
