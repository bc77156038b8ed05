#include "reader/exports/export.h"

extern const struct export_format flamegraph_format, html_format, mirage_format, sqlite_format;
extern const struct export_format pprof_format, folded_format, heaptrack_format, otlp_format,
    prometheus_format;
extern const struct export_format perfetto_format, fuchsia_format, chrome_format, ctf_format;

const struct export_format *const export_formats[] = {
    &flamegraph_format, &html_format, &perfetto_format,   &fuchsia_format,
    &chrome_format,     &ctf_format,  &pprof_format,      &folded_format,
    &heaptrack_format,  &otlp_format, &prometheus_format, &sqlite_format,
    &mirage_format,     NULL,
};

const struct export_format *export_format_of_path(const char *path)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    for (const struct export_format *const *format = export_formats; *format; format++)
        for (size_t i = 0; i < MOST_EXTENSIONS && (*format)->extensions[i]; i++)
            if (g_str_has_suffix(lower, (*format)->extensions[i]))
                return *format;
    return NULL;
}
