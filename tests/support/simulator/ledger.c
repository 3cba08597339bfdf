/* Counts what the program has taken from the drivers and not given back. */
#include <string.h>

#include "simulator.h"

static struct entry {
    const char *resource;
    int count;
} entries[32];

static struct entry *entry_of(const char *resource)
{
    struct entry *entry = entries;
    while (entry->resource && strcmp(entry->resource, resource) != 0) {
        entry++;
    }
    entry->resource = resource;
    return entry;
}

void acquire(const char *resource)
{
    entry_of(resource)->count++;
}

void release(const char *resource)
{
    if (entry_of(resource)->count-- == 0) {
        violation("a %s is freed that was never taken", resource);
    }
}

bool ledger_step(const step_t *step)
{
    if (!is_step(step, "audit")) {
        return false;
    }
    for (const struct entry *entry = entries; entry->resource; entry++) {
        if (entry->count > 0) {
            note("holds %d %s", entry->count, entry->resource);
        }
    }
    note_tasks();
    return true;
}
