#include "reader/scan/graph/graph.h"

#include "reader/scan/graph/large_array.h"

void heap_graph_init(struct heap_graph *graph, uint32_t block_count)
{
    graph->block_count = block_count;
    graph->ends = LARGE_ARRAY(uint32_t, block_count);
    graph->slices = g_new0(uint32_t *, heap_graph_slice_count(graph));
}

void heap_graph_clear(struct heap_graph *graph)
{
    for (uint32_t i = 0; i < heap_graph_slice_count(graph); i++)
        g_free(graph->slices[i]);
    g_free(graph->slices);
    g_free(graph->ends);
    *graph = (struct heap_graph){0};
}
