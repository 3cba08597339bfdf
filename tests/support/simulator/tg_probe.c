/* The linker puts these between the firmware and its pipeline, to give inference a duration and to
 * record what the pipeline is fed. The prefix becomes the project's, as in the templates. */
#include "driver/usb_serial_jtag.h"
#include "freertos/FreeRTOS.h"
#include "sdkconfig.h"
#include "simulator.h"

const TickType_t portTICK_PERIOD_MS = 1000 / CONFIG_FREERTOS_HZ;

static int64_t inference_us, push_us, self_test_us;
static FILE *trace; /* for each sample: a uint32 that is 1 if it follows a restart, and its bytes */
static bool is_testing, is_faulty;
static uint32_t is_restarted;
static int64_t usb_miss_every; /* ticks */

/* ESP-IDF's monitor, which loses the host for one tick when jitter hides the start of a frame. It
 * is here so that, as in ESP-IDF, its caller is in another file. */
bool usb_serial_jtag_is_connected(void)
{
    const int64_t tick = now_us / (portTICK_PERIOD_MS * 1000);
    if (has_usb_host() && (usb_miss_every == 0 || tick % usb_miss_every != 0)) {
        return true;
    }
    compute_for(10);
    return false;
}

bool probe_step(const step_t *step)
{
    if (is_step(step, "inference_ms")) {
        inference_us = (int64_t)(step->number * 1000);
    } else if (is_step(step, "push_ms")) {
        push_us = (int64_t)(step->number * 1000);
    } else if (is_step(step, "self_test_ms")) {
        self_test_us = (int64_t)(step->number * 1000);
    } else if (is_step(step, "usb_miss_every")) {
        usb_miss_every = (int64_t)step->number;
    } else if (is_step(step, "trace")) {
        trace = fopen(step->text, "wb");
    } else if (is_step(step, "faulty_kernel")) {
        is_faulty = step->number != 0;
    } else {
        return false;
    }
    return true;
}

#ifdef HAS_PIPELINE
#include "tg_golden.h"
#include "tg_pipeline.h"

__typeof__(tg_golden_run) __real_tg_golden_run, __real_tg_golden_run_quickly;
__typeof__(tg_pipeline_push) __real_tg_pipeline_push;
__typeof__(tg_pipeline_restart) __real_tg_pipeline_restart;
__typeof__(tg_pipeline_classify) __real_tg_pipeline_classify;
int __real_tg_model_invoke(void);

int __wrap_tg_model_invoke(void)
{
    return is_faulty ? 0 : __real_tg_model_invoke();
}

#ifdef HAS_GOLDEN
static int run_golden(__typeof__(tg_golden_run) run, void (*print)(const char *line),
                      void (*pause)(void))
{
    if (self_test_us) {
        compute_for(self_test_us);
    }
    is_testing = true;
    const int failures = run(print, pause);
    is_testing = false;
    is_restarted = 1;
    return failures;
}

int __wrap_tg_golden_run(void (*print)(const char *line), void (*pause)(void))
{
    return run_golden(__real_tg_golden_run, print, pause);
}

int __wrap_tg_golden_run_quickly(void (*print)(const char *line), void (*pause)(void))
{
    return run_golden(__real_tg_golden_run_quickly, print, pause);
}
#endif

void __wrap_tg_pipeline_restart(uint32_t lost_samples)
{
    is_restarted = 1;
    __real_tg_pipeline_restart(lost_samples);
}

bool __wrap_tg_pipeline_push(const tg_sample_t sample[TG_SAMPLE_SIZE])
{
    if (trace && !is_testing) {
        fwrite(&is_restarted, sizeof is_restarted, 1, trace);
        fwrite(sample, sizeof *sample, TG_SAMPLE_SIZE, trace);
        is_restarted = 0;
    }
    if (push_us && !is_testing) {
        compute_for(push_us);
    }
    return __real_tg_pipeline_push(sample);
}

int __wrap_tg_pipeline_classify(tg_result_t *result)
{
    if (inference_us && !is_testing) {
        compute_for(inference_us);
    }
    return __real_tg_pipeline_classify(result);
}
#endif
