/* In a program without C++, the hooks are the only operator new and delete that a plugin finds
 * before its own. So they step aside once a plugin that has its own is about to be bound. Its
 * blocks are then seen where it gets them, from malloc or mmap. */
#pragma once

/* The loader has allocated a block, or is about to free one. */
void plugins_loader_allocated(void);
void plugins_loader_frees(const void *block);
