/* Two ways to grow a buffer to 256 KiB, in 1,024 lines of 256 bytes.
 *
 * After the first line, append_exactly() resizes its buffer 1,023 times, and append_doubling() 10
 * times. How many of those calls move the block is the allocator's choice. */
#include <stdlib.h>
#include <string.h>

enum { LINES = 1024, LINE_SIZE = 256 };

struct buffer {
    char *bytes;
    size_t length, capacity;
};

static void add_line(struct buffer *buffer, const char *line)
{
    if (!buffer->bytes)
        abort();
    memcpy(buffer->bytes + buffer->length, line, LINE_SIZE);
    buffer->length += LINE_SIZE;
}

static void append_exactly(struct buffer *buffer, const char *line)
{
    buffer->capacity = buffer->length + LINE_SIZE;
    char *grown = realloc(buffer->bytes, buffer->capacity);
    buffer->bytes = grown;
    add_line(buffer, line);
}

static void append_doubling(struct buffer *buffer, const char *line)
{
    if (buffer->length == buffer->capacity) {
        buffer->capacity = buffer->capacity ? 2 * buffer->capacity : LINE_SIZE;
        char *grown = realloc(buffer->bytes, buffer->capacity);
        buffer->bytes = grown;
    }
    add_line(buffer, line);
}

int main(void)
{
    struct buffer slow = {0};
    struct buffer fast = {0};
    /* These stay allocated, as a real program's other blocks would, and get in the buffers' way. */
    char *lines[LINES];
    for (int i = 0; i < LINES; i++) {
        lines[i] = calloc(1, LINE_SIZE);
        if (!lines[i])
            abort();
        append_exactly(&slow, lines[i]);
        append_doubling(&fast, lines[i]);
    }
    for (int i = 0; i < LINES; i++)
        free(lines[i]);
    free(slow.bytes);
    free(fast.bytes);
    return 0;
}
