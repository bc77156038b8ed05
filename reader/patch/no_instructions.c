#include "config.h"

#include "reader/patch/instructions.h"

bool instructions_relocate(G_GNUC_UNUSED const struct code *function,
                           G_GNUC_UNUSED uint8_t *trampoline, G_GNUC_UNUSED size_t capacity,
                           G_GNUC_UNUSED uint64_t address, G_GNUC_UNUSED GArray *moves,
                           GError **error)
{
    return fail(error, "patching is not ported to " HOST_PROCESSOR ", only to x86-64");
}

void instructions_find_exits(G_GNUC_UNUSED const struct code *function,
                             G_GNUC_UNUSED GArray *targets)
{
}
