/* Source files' paths, as people would type them. */
#pragma once

/* The path of a source file with each "folder/.." and inner "." taken out. If the file is here and
 * that would lead elsewhere, as through a symbolic link, it is the file's real path. The caller
 * frees it. */
char *source_path_without_detours(const char *path);
