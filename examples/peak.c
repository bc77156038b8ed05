/* A program that leaks nothing, yet briefly needs far more than it keeps.
 *
 * It makes eight thumbnails of 64 KiB, each from a 4 MiB image by way of a 12 MiB copy. The peak
 * comes with the last one: 4 MiB + 12 MiB + 8 * 64 KiB = 16.5 MiB. */
#include <stdlib.h>
#include <string.h>

enum { IMAGES = 8, IMAGE_SIZE = 4 << 20, CHANNELS = 3, THUMBNAIL_SIZE = 64 << 10 };

static char *load_image(int number)
{
    char *image = malloc(IMAGE_SIZE);
    if (!image)
        abort();
    return memset(image, number, IMAGE_SIZE);
}

static char *to_colour(const char *image)
{
    char *colour = malloc(CHANNELS * IMAGE_SIZE);
    if (!colour)
        abort();
    for (int channel = 0; channel < CHANNELS; channel++)
        memcpy(colour + channel * IMAGE_SIZE, image, IMAGE_SIZE);
    return colour;
}

static char *make_thumbnail(int number)
{
    char *image = load_image(number);
    char *colour = to_colour(image);
    char *thumbnail = malloc(THUMBNAIL_SIZE);
    if (!thumbnail)
        abort();
    memcpy(thumbnail, colour, THUMBNAIL_SIZE);
    free(colour);
    free(image);
    return thumbnail;
}

int main(void)
{
    char *thumbnails[IMAGES];
    for (int number = 0; number < IMAGES; number++)
        thumbnails[number] = make_thumbnail(number);
    for (int number = 0; number < IMAGES; number++)
        free(thumbnails[number]);
    return 0;
}
