/* A small heap that keeps a large RSS.
 *
 * Between 4,000 documents of 8,000 bytes, keep_title() allocates 4,000 titles of 32 bytes. The
 * documents are freed, but each title holds on to a page of its own: 125 KiB keep 15.6 MiB. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DOCUMENTS = 4000, DOCUMENT_SIZE = 8000, TITLE_SIZE = 32, IDLE_US = 50000 };

char *titles[DOCUMENTS];

static char *load_document(void)
{
    char *document = malloc(DOCUMENT_SIZE);
    if (!document)
        abort();
    return memset(document, 'x', DOCUMENT_SIZE);
}

static char *keep_title(const char *document)
{
    char *title = malloc(TITLE_SIZE);
    if (!title)
        abort();
    return memcpy(title, document, TITLE_SIZE);
}

int main(void)
{
    static char *documents[DOCUMENTS];
    for (int i = 0; i < DOCUMENTS; i++) {
        documents[i] = load_document();
        titles[i] = keep_title(documents[i]);
    }
    for (int i = 0; i < DOCUMENTS; i++)
        free(documents[i]);
    usleep(IDLE_US);
    return 0;
}
