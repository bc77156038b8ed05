/* Before GLib 2.76, a GString comes from GLib's own pool, and only its text from malloc. */
#include <glib.h>

GString *volatile latest;

int main(void)
{
    for (int i = 0; i < 100; i++)
        latest = g_string_sized_new(10000);
    latest = NULL;
}
