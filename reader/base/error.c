#include "reader/base/error.h"

#include <errno.h>

bool fail(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    GQuark domain = g_quark_from_static_string("tracereader");
    g_propagate_error(error, g_error_new_valist(domain, 0, format, arguments));
    va_end(arguments);
    return false;
}

bool fail_to(GError **error, const char *verb, const char *what)
{
    return fail(error, "cannot %s %s: %s", verb, what, g_strerror(errno));
}
