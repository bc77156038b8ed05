/* The one terminal, as a grid of lines and a source of keys. */
#pragma once

#include <stdbool.h>

/* Any other key is its byte. */
enum key {
    NO_KEY = 0,
    KEY_CONTROL_C = 3,
    KEY_ESCAPE = 27,
    KEY_ARROW_UP = 256,
    KEY_ARROW_DOWN,
    KEY_ARROW_LEFT,
    KEY_ARROW_RIGHT,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    KEY_FIRST,
    KEY_LAST,
    KEY_BACK_TAB,
    KEY_ERASE,
    KEY_NEW_SIZE,
    KEY_HANG_UP,  /* the terminal is gone */
    KEY_FUNCTION, /* plus its number */
};

enum line_look { LOOK_PLAIN, LOOK_TABS, LOOK_HEADING, LOOK_SELECTED };

struct terminal_size {
    unsigned rows, columns;
};

struct terminal {
    /* Takes over the screen. Ctrl-Z gives it back for the time, and Ctrl-C becomes a key. */
    bool (*open)(void);
    void (*close)(void); /* repeats do no harm */

    /* What closing does, as far as a signal handler may. */
    void (*restore_in_haste)(void);

    /* Waits until there is a key, `other_fd` (which may be -1) can be read, or time is up. */
    int (*read_key)(int timeout_ms, int other_fd);

    struct terminal_size (*size)(void);

    /* `text` is safe, with the styles of output_style(). What does not fit is cut. */
    void (*draw_line)(unsigned row, const char *text, enum line_look look);

    /* Shows what has been drawn. */
    void (*show)(void);
};

/* NULL if stdout is no terminal that can show a screen; then a note says why, if it is a terminal.
 */
const struct terminal *terminal_find(void);
