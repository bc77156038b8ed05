#define NCURSES_WIDECHAR 1

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "reader/base/descriptor.h"
#include "reader/base/messages.h"
#include "reader/base/output.h"
#include "reader/base/text.h"
#include "reader/views/top/terminal.h"

/* Last, since it defines a macro for each capability's name. */
#include <term.h>

enum { ESCAPE_WAIT_MS = 50, FUNCTION_KEYS = 12 };
enum { PAIR_CODE = 1, PAIR_GOOD, PAIR_WARNING, PAIR_CHOSEN, PAIR_HEADING };

static FILE *keyboard;
static SCREEN *session;
static struct termios first_modes;
static char farewell[256]; /* what gives the screen back */
static bool is_utf8, is_coloured;

static void choose_encoding(void)
{
    setlocale(LC_CTYPE, "");
    if (locale_asks_for_utf8() && !g_str_equal(nl_langinfo(CODESET), "UTF-8"))
        setlocale(LC_CTYPE, "C.UTF-8");
    is_utf8 = g_str_equal(nl_langinfo(CODESET), "UTF-8");
}

static void choose_colours(void)
{
    is_coloured = standard_output()->colour && has_colors() && start_color() == OK &&
                  use_default_colors() == OK;
    if (!is_coloured)
        return;
    init_pair(PAIR_CODE, COLOR_CYAN, -1);
    init_pair(PAIR_GOOD, COLOR_GREEN, -1);
    init_pair(PAIR_WARNING, COLOR_YELLOW, -1);
    init_pair(PAIR_CHOSEN, COLOR_BLACK, COLOR_CYAN);
    init_pair(PAIR_HEADING, COLOR_BLACK, COLOR_GREEN);
}

static void prepare_farewell(void)
{
    const char *const parts[] = {exit_attribute_mode, cursor_normal, keypad_local, exit_ca_mode};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i] && !strstr(parts[i], "$<")) /* a delay, which only curses can read */
            g_strlcat(farewell, parts[i], sizeof farewell);
}

static bool open_terminal(void)
{
    choose_encoding();
    tcgetattr(STDOUT_FILENO, &first_modes);
    session = newterm(NULL, stdout, keyboard);
    if (!session)
        return false;
    prepare_farewell();
    choose_colours();
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(ESCAPE_WAIT_MS);
    curs_set(0);

    struct termios modes;
    if (tcgetattr(STDOUT_FILENO, &modes) == 0) {
        modes.c_cc[VINTR] = _POSIX_VDISABLE;
        tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
        def_prog_mode();
    }
    return true;
}

static void close_terminal(void)
{
    if (session)
        endwin();
    session = NULL;
}

static void restore_in_haste(void)
{
    if (!session)
        return;
    write_fully(STDOUT_FILENO, farewell, strlen(farewell));
    tcsetattr(STDOUT_FILENO, TCSANOW, &first_modes);
}

static int translate(int key)
{
    static const int keys[][2] = {
        {ERR, NO_KEY},
        {KEY_UP, KEY_ARROW_UP},
        {KEY_DOWN, KEY_ARROW_DOWN},
        {KEY_LEFT, KEY_ARROW_LEFT},
        {KEY_RIGHT, KEY_ARROW_RIGHT},
        {KEY_PPAGE, KEY_PAGE_UP},
        {KEY_NPAGE, KEY_PAGE_DOWN},
        {KEY_HOME, KEY_FIRST},
        {KEY_END, KEY_LAST},
        {KEY_BTAB, KEY_BACK_TAB},
        {KEY_BACKSPACE, KEY_ERASE},
        {'\b', KEY_ERASE},
        {'\177', KEY_ERASE},
        {KEY_ENTER, '\n'},
        {KEY_RESIZE, KEY_NEW_SIZE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i][0] == key)
            return keys[i][1];
    if (key > KEY_F0 && key <= KEY_F(FUNCTION_KEYS))
        return KEY_FUNCTION + key - KEY_F0;
    if (key == CTRL('L')) {
        clearok(curscr, true);
        return KEY_NEW_SIZE;
    }
    return key < KEY_MIN ? key : NO_KEY;
}

/* Curses cannot rely on SIGWINCH, which is passed on to a program that we run. */
static void follow_size(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && is_term_resized(size.ws_row, size.ws_col))
        resizeterm(size.ws_row, size.ws_col);
}

static int read_key(int timeout_ms, int other_fd)
{
    follow_size();
    int key = getch();
    if (key != ERR)
        return translate(key);
    struct pollfd fds[] = {{fileno(keyboard), POLLIN, 0}, {other_fd, POLLIN, 0}};
    if (poll(fds, G_N_ELEMENTS(fds), timeout_ms) <= 0 || !fds[0].revents)
        return NO_KEY;
    return fds[0].revents & ~POLLIN ? KEY_HANG_UP : translate(getch());
}

static struct terminal_size measure(void)
{
    return (struct terminal_size){(unsigned)LINES, (unsigned)COLS};
}

static attr_t colour_or(int pair, attr_t plain)
{
    return is_coloured ? (attr_t)COLOR_PAIR(pair) : plain;
}

static attr_t attributes_of(enum style style, enum line_look look)
{
    if (look == LOOK_HEADING)
        return colour_or(PAIR_HEADING, A_BOLD) | (style == STYLE_CHOSEN ? A_UNDERLINE : A_NORMAL);
    if (look == LOOK_TABS && style == STYLE_CHOSEN)
        return colour_or(PAIR_HEADING, A_REVERSE);
    switch (look == LOOK_SELECTED ? STYLE_CHOSEN : style) {
    case STYLE_STRONG:
        return A_BOLD;
    case STYLE_FAINT:
        return A_DIM;
    case STYLE_CODE:
        return colour_or(PAIR_CODE, A_NORMAL);
    case STYLE_GOOD:
        return colour_or(PAIR_GOOD, A_NORMAL);
    case STYLE_WARNING:
        return colour_or(PAIR_WARNING, A_NORMAL) | A_BOLD;
    case STYLE_CHOSEN:
        return colour_or(PAIR_CHOSEN, A_REVERSE);
    default:
        return A_NORMAL;
    }
}

static void draw_line(unsigned row, const char *text, enum line_look look)
{
    if (move((int)row, 0) == ERR)
        return;
    enum style style = STYLE_PLAIN;
    int column = 0;
    while (*text) {
        const char *after = output_read_style(text, &style);
        if (after) {
            text = after;
            continue;
        }
        wchar_t character = (wchar_t)g_utf8_get_char(text);
        text = g_utf8_next_char(text);
        if (wcwidth(character) < 0 || (character > '~' && !is_utf8))
            character = '?';
        if (column + wcwidth(character) > COLS)
            break;
        attrset(attributes_of(style, look));
        addnwstr(&character, 1);
        column += wcwidth(character);
    }
    attrset(attributes_of(STYLE_PLAIN, look));
    for (; column < COLS; column++)
        addch(' ');
}

static void show(void)
{
    refresh();
}

static bool can_move_cursor(void)
{
    int problem;
    if (setupterm(NULL, STDOUT_FILENO, &problem) != OK)
        return false;
    bool can = cursor_address != NULL;
    del_curterm(cur_term);
    return can;
}

const struct terminal *terminal_find(void)
{
    static const struct terminal terminal = {
        open_terminal, close_terminal, restore_in_haste, read_key, measure, draw_line, show};
    if (!isatty(STDOUT_FILENO))
        return NULL;
    if (!can_move_cursor()) {
        print_note("printing plain lines, since TERM names no terminal that can show a screen");
        return NULL;
    }
    /* Otherwise stdin is a trace, or belongs to the program. */
    keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    if (!keyboard)
        print_note("printing plain lines, since there is no keyboard");
    return keyboard ? &terminal : NULL;
}
