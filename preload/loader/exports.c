#include "preload/loader/exports.h"

#include "preload/loader/image.h"
#include "preload/loader/lookup.h"

void exports_hide(const char *name)
{
    struct symbol_table table = symbol_table_of(own_module());
    const ElfW(Sym) *symbol = symbol_table_entry(&table, name);
    /* The loader matches only code and data. One byte changes, so it sees either state whole. */
    unsigned char info = ELF64_ST_INFO(STB_GLOBAL, STT_FILE);
    if (symbol)
        module_overwrite(own_module(), (uintptr_t)&symbol->st_info, &info, sizeof info);
}
