/* Lets a script drive a test's own application: the step `order TEXT` hands it the text. */
#include "freertos/task.h"
#include "simulator.h"

static const char *orders[64];
static unsigned given, taken;

bool order_step(const step_t *step)
{
    if (is_step(step, "order")) {
        orders[given++ % 64] = step->text;
    }
    return is_step(step, "order");
}

const char *next_order(void)
{
    while (taken == given) {
        wait_for(next_step_us() == NEVER ? NEVER : next_step_us() - now_us);
    }
    return orders[taken++ % 64];
}
