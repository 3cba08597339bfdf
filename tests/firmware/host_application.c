/* An application around the firmware, which does as the script orders and notes each result. The
 * prefix becomes the project's, as in the templates. */
#include <stdlib.h>
#include <string.h>

#include "freertos/task.h"
#include "simulator.h"
#include "tg_user.h"

static tg_firmware_options_t options;
static const char *callback_order;
static bool notes_samples;
extern bool heap_is_full;

static void obey(const char *order);

static void on_event(int label, float confidence, void *context)
{
    note("event %s %s", tg_labels[label], (const char *)context);
}

static void on_sample(const tg_sample_t sample[TG_SAMPLE_SIZE], uint32_t gap, void *context)
{
    if (notes_samples) {
        note("tap %s %u %g", (const char *)context, gap, (double)sample[TG_SAMPLE_SIZE - 1]);
    }
}

void tg_user_setup(tg_firmware_options_t *given)
{
    given->on_event = on_event;
    given->on_sample = on_sample;
    given->context = "context";
    options = *given;
}

void tg_on_gesture(int label, float confidence)
{
    note("callback %s", tg_labels[label]);
    if (callback_order) {
        obey(callback_order);
    }
}

static void note_stats(void)
{
    static const char *const states[] = {
        "stopped", "starting",  "no_model",    "faulty",     "testing",
        "paused",  "no_sensor", "calibrating", "collecting", "recognizing",
    };
    tg_stats_t stats;

    tg_firmware_get_stats(&stats);
    note("stats {\"state\":\"%s\",\"self_test\":%d,\"samples\":%lu,\"windows\":%lu,\"events\":%lu,"
         "\"gaps\":%lu,\"lost_samples\":%lu,\"unpublished\":%lu,\"longest_inference_us\":%u}",
         states[stats.state], stats.self_test, stats.samples, stats.windows, stats.events,
         stats.gaps, stats.lost_samples, stats.unpublished, stats.longest_inference_us);
}

static void push(int count, float last)
{
#ifdef TG_PUSH_H
    for (int i = 0; i < count; i++) {
        note("pushed %d", tg_firmware_push((float[TG_SAMPLE_SIZE]){[TG_SAMPLE_SIZE - 1] = last}));
        vTaskDelay(pdMS_TO_TICKS(20));
    }
#endif
}

/* At once, as in "submit COUNT LAST_VALUE". */
static void submit(int count, float last)
{
#ifdef TG_PUSH_H
    while (count-- > 0) {
        const float values[TG_SAMPLE_SIZE] = {[TG_SAMPLE_SIZE - 1] = last};
        note("submit %#x", tg_firmware_submit(values));
    }
#endif
}

/* As in "set trigger 1.5". A number names a label. */
static void set_threshold(const char *name, float value)
{
    tg_thresholds_t thresholds;

    tg_firmware_get_thresholds(&thresholds);
    float *target = name[0] == 't'   ? &thresholds.trigger
                    : name[0] == 'q' ? &thresholds.quiet
                    : name[0] == 'e' ? &thresholds.max_entropy
                                     : &thresholds.min_confidence[atoi(name)];
    const float before = *target;
    *target = value;
    note("set %#x from %g", tg_firmware_set_thresholds(&thresholds), (double)before);
}

/* Each run lasts another time, so that the stops fall on every step of the start. */
static void cycle(int count)
{
    int failures = 0;

    for (int i = 0; i < count; i++) {
        failures += tg_firmware_stop() != ESP_OK;
        failures += tg_firmware_start(&options) != ESP_OK;
        if (i % 4 != 0) {
            wait_for(i % 4 == 1 ? i : i * 1000 % 700000);
            push(i % 3, 4);
        }
        if (i % 5 == 0) {
            failures += tg_firmware_pause() != ESP_OK;
        }
    }
    note("cycled %d", failures);
}

static void obey(const char *order)
{
    const char *rest = strchr(order, ' ') ? strchr(order, ' ') + 1 : "";
#define IS(name) (strncmp(order, name, strlen(name)) == 0)

    if (IS("start")) {
        note("start %#x", tg_firmware_start(&options));
    } else if (IS("stop")) {
        note("stop %#x", tg_firmware_stop());
    } else if (IS("pause")) {
        note("pause %#x", tg_firmware_pause());
    } else if (IS("resume")) {
        note("resume %#x", tg_firmware_resume());
    } else if (IS("stats")) {
        note_stats();
    } else if (IS("status")) {
        note("status %#x", tg_firmware_status());
    } else if (IS("set")) {
        set_threshold(rest, strtof(strchr(rest, ' '), NULL));
    } else if (IS("submit")) {
        submit(atoi(rest), strtof(strchr(rest, ' '), NULL));
    } else if (IS("tap")) {
        notes_samples = true;
    } else if (IS("heap_is_full")) {
        heap_is_full = atoi(rest);
    } else if (IS("cycle")) {
        cycle(atoi(rest));
    } else if (IS("push")) {
        push(atoi(rest), strtof(strchr(rest, ' '), NULL));
    } else if (IS("in_callback")) {
        callback_order = *rest ? rest : NULL;
    } else if (IS("display")) { /* takes half of the core from now on */
        for (vTaskPrioritySet(NULL, 3);; wait_for(13000)) {
            compute_for(12000);
        }
    } else if (IS("compute")) { /* for so many milliseconds, in steps that show any hold-up */
        const int64_t start_us = now_us;
        int lowest = 99;
        for (int i = atoi(rest); i > 0; i--) {
            compute_for(1000);
            const int priority = (int)uxTaskPriorityGet(NULL);
            lowest = priority < lowest ? priority : lowest;
        }
        note("computed %d %d", (int)((now_us - start_us) / 1000), lowest);
    } else {
        violation("the application has no order %s", order);
    }
}

void tg_user_run(void)
{
    for (;;) {
        obey(next_order());
    }
}
