#include <unistd.h>

#include "reader/base/messages.h"
#include "reader/views/top/terminal.h"

const struct terminal *terminal_find(void)
{
    if (isatty(STDOUT_FILENO))
        print_note("printing plain lines, since this was built without ncursesw; for the full "
                   "screen, install libncurses-dev or ncurses-devel, and build again");
    return NULL;
}
