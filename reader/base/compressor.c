#include "reader/base/compressor.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum { GZIP_WRAPPER = 16, ZLIB_MEMORY_LEVEL = 8, PIECE_BYTES = 16 << 10 };

struct compressor {
    struct output *destination;
    ZSTD_CCtx *zstd; /* NULL for gzip */
    z_stream gzip;
};

/* zlib has more to give for as long as it fills the piece. */
static void put_gzip(struct compressor *compressor, const char *bytes, size_t size, bool last)
{
    z_stream *gzip = &compressor->gzip;
    gzip->next_in = (const Bytef *)bytes;
    gzip->avail_in = (uInt)size;
    char piece[PIECE_BYTES];
    do {
        gzip->next_out = (Bytef *)piece;
        gzip->avail_out = sizeof piece;
        deflate(gzip, last ? Z_FINISH : Z_NO_FLUSH);
        output_bytes(compressor->destination, piece, sizeof piece - gzip->avail_out);
    } while (gzip->avail_out == 0);
    g_assert(gzip->avail_in == 0);
    gzip->next_out = NULL; /* the piece is gone */
}

static void put_zstd(struct compressor *compressor, const char *bytes, size_t size, bool last)
{
    ZSTD_inBuffer input = {bytes, size, 0};
    size_t held_back;
    do {
        char piece[PIECE_BYTES];
        ZSTD_outBuffer output = {piece, sizeof piece, 0};
        held_back = ZSTD_compressStream2(compressor->zstd, &output, &input,
                                         last ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(held_back))
            g_error("cannot compress: %s", ZSTD_getErrorName(held_back));
        output_bytes(compressor->destination, piece, output.pos);
    } while (input.pos < size || (last && held_back));
}

static ssize_t write_to_compressor(void *state, const char *bytes, size_t size)
{
    struct compressor *compressor = state;
    (compressor->zstd ? put_zstd : put_gzip)(compressor, bytes, size, false);
    return (ssize_t)size;
}

static int close_compressor(void *state)
{
    struct compressor *compressor = state;
    if (compressor->zstd) {
        put_zstd(compressor, NULL, 0, true);
        ZSTD_freeCCtx(compressor->zstd);
    } else {
        put_gzip(compressor, NULL, 0, true);
        deflateEnd(&compressor->gzip);
    }
    g_free(compressor);
    return 0;
}

struct output *compressor_open(struct output *destination, enum compression compression)
{
    struct compressor *compressor = g_new0(struct compressor, 1);
    compressor->destination = destination;
    if (compression == COMPRESS_ZSTD)
        compressor->zstd = ZSTD_createCCtx();
    bool started =
        compression == COMPRESS_ZSTD
            ? compressor->zstd != NULL
            : deflateInit2(&compressor->gzip, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
                           ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK;
    cookie_io_functions_t functions = {.write = write_to_compressor, .close = close_compressor};
    FILE *file = started ? fopencookie(compressor, "w", functions) : NULL;
    if (!file)
        g_error("there is no memory for a compressor");
    return output_new(file);
}

void compressor_close(struct output *compressor)
{
    FILE *file = compressor->file;
    output_free(compressor);
    fclose(file);
}
