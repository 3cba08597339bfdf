/* ESP-IDF's allocator, for arenas. */
#include <stdlib.h>

#include "simulator.h"

bool heap_is_full;

void *heap_caps_aligned_alloc(size_t alignment, size_t size, uint32_t caps)
{
    if (heap_is_full) {
        return NULL;
    }
    acquire("arena");
    return aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
}

void *heap_caps_malloc(size_t size, uint32_t caps)
{
    return heap_caps_aligned_alloc(sizeof(void *), size, caps);
}

void heap_caps_free(void *memory)
{
    if (memory) {
        release("arena");
    }
    free(memory);
}
