#include "reader/dashboard/page.h"

#include <zlib.h>

#include "reader/dashboard/assets.h"

#define CHART_LIBRARY "dygraph.min.js"

static const char *text_of(const struct asset *asset)
{
    return (const char *)asset_texts + asset->offset;
}

static const char *asset_named(const char *name)
{
    for (const struct asset *asset = assets; asset->name; asset++)
        if (g_str_equal(asset->name, name))
            return text_of(asset);
    return NULL;
}

bool page_is_available(GError **error)
{
    return asset_named(CHART_LIBRARY) ||
           fail(error, "this tracereader was built without dygraphs, which draws the page's "
                       "charts: install libjs-dygraphs, and build it again");
}

static void write_script_url(struct output *out, const char *script)
{
    g_autofree char *text = g_base64_encode((const guchar *)script, strlen(script));
    output_printf(out, "\"data:text/javascript;charset=utf-8;base64,%s\"", text);
}

/* An import map lets the modules stay modules inside one file. They inherit the nonce. */
static void write_scripts(struct output *out, const char *nonce)
{
    output_printf(out, "<script nonce=\"%s\" src=", nonce);
    write_script_url(out, asset_named(CHART_LIBRARY));
    output_printf(out, "></script>\n<script nonce=\"%s\" type=\"importmap\">{\"imports\": {",
                  nonce);
    const char *separator = "";
    for (const struct asset *asset = assets; asset->name; asset++) {
        if (!g_str_has_suffix(asset->name, ".js") || g_str_equal(asset->name, CHART_LIBRARY))
            continue;
        output_printf(out, "%s\n\"page/%s\": ", separator, asset->name);
        write_script_url(out, text_of(asset));
        separator = ",";
    }
    output_printf(out, "}}</script>\n<script nonce=\"%s\" type=\"module\">", nonce);
    output_text(out, "import \"page/main.js\";</script>\n");
}

/* In base64, nothing that a program named can end the element. */
void page_embed(GString *data, const char *key, GBytes *snapshot)
{
    size_t size;
    const Bytef *json = g_bytes_get_data(snapshot, &size);
    uLongf packed_size = compressBound(size);
    g_autofree Bytef *packed = g_malloc(packed_size);
    if (compress(packed, &packed_size, json, size) != Z_OK)
        g_error("out of memory");
    g_autofree char *text = g_base64_encode(packed, packed_size);
    g_string_append_printf(
        data, "<script id=\"snapshot%s%s\" type=\"application/octet-stream\">%s</script>\n",
        key ? "-" : "", key ? key : "", text);
}

void page_write(struct output *out, const GString *data)
{
    /* A file's nonce comes from its contents, so that one trace always gives the same file. */
    g_autofree char *nonce = data ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, data->str, -1)
                                  : g_uuid_string_random();
    output_text(out, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n");
    output_printf(out,
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "script-src 'nonce-%s'; style-src 'nonce-%s'; img-src data:; connect-src %s; "
                  "base-uri 'none'; form-action 'none'\">\n",
                  nonce, nonce, data ? "'none'" : "'self'");
    output_printf(out, "<style nonce=\"%s\">\n%s</style>\n", nonce, asset_named("page.css"));
    output_text(out, asset_named("page.html"));
    if (data)
        output_bytes(out, data->str, data->len);
    write_scripts(out, nonce);
    output_text(out, "</html>\n");
}
