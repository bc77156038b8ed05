/* Leaks what GLib allocates far beneath the call that asked for it. */
#include <glib.h>

static void *volatile block;

static void leak_names(void)
{
    block = g_strdup_printf("%0500d", 1);
}

static void leak_settings(void)
{
    block = g_variant_new_parsed("[[[[{'depth': <[1, 2, 3]>}]]]]");
}

int main(void)
{
    leak_names();
    leak_settings();
    return 0;
}
