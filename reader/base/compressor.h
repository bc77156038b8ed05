/* An output that compresses what it is given into another. */
#pragma once

#include "reader/base/output.h"

enum compression { COMPRESS_GZIP, COMPRESS_ZSTD };

/* `destination` must outlast the result, and is the one that remembers failed writes. */
struct output *compressor_open(struct output *destination, enum compression compression);

/* Ends the compressed data, and frees the compressor. */
void compressor_close(struct output *compressor);
