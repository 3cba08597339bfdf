/* ESP-IDF's automatic light sleep, with what goes wrong in it, and the counts of wake-ups and of
 * the time awake. */
#include "esp_pm.h"
#include "esp_sleep.h"
#include "freertos/FreeRTOS.h"
#include "simulator.h"

#define LEAST_IDLE_TICKS 3 /* FREERTOS_IDLE_TIME_BEFORE_SLEEP */

struct esp_pm_lock {
    int count;
};

static esp_pm_config_t settings = {.max_freq_mhz = 160, .min_freq_mhz = 40};
static struct esp_pm_lock the_lock;
static int drivers_at_work;
static bool may_wake[ESP_SLEEP_WAKEUP_UART + 1] = {[ESP_SLEEP_WAKEUP_TIMER] = true};
static esp_sleep_source_t cause;
static esp_err_t (*on_waking)(int64_t slept_us, void *argument);
static int64_t asleep_since_us = NEVER, slept_us;
static long wakes;

bool is_asleep(void)
{
    return asleep_since_us != NEVER;
}

void work_for(int64_t microseconds)
{
    drivers_at_work++;
    wait_for(microseconds);
    drivers_at_work--;
}

void idle_until(int64_t time_us)
{
    const bool is_worthwhile = time_us - now_us >= LEAST_IDLE_TICKS * portTICK_PERIOD_MS * 1000;

    if (!is_asleep() && settings.light_sleep_enable && is_worthwhile && !the_lock.count && !drivers_at_work) {
        console_sleeps();
        pins_sleep();
        asleep_since_us = now_us;
    }
}

/* A timer is set to go off early, but anything else waits for the chip. */
bool wake_up(esp_sleep_source_t source)
{
    if (is_asleep() && may_wake[source]) {
        now_us += source == ESP_SLEEP_WAKEUP_TIMER ? 0 : WAKING_US;
        const int64_t length_us = now_us - asleep_since_us;
        slept_us += length_us - WAKING_US;
        asleep_since_us = NEVER;
        wakes++;
        cause = source;
        console_wakes();
        if (on_waking) {
            on_waking(length_us, NULL);
        }
    }
    return !is_asleep();
}

bool sleep_step(const step_t *step)
{
    if (is_step(step, "meter")) {
        const int64_t so_far_us = slept_us + (is_asleep() ? now_us - asleep_since_us : 0);
        note("meter %ld %lld", wakes, (long long)(now_us - so_far_us));
    } else if (is_step(step, "uart_wakes")) {
        note("uart_wakes %d", may_wake[ESP_SLEEP_WAKEUP_UART]);
    } else if (is_step(step, "application_sleeps")) { /* it has set up light sleep itself */
        settings.light_sleep_enable = true;
    } else if (is_step(step, "application_stays_awake")) { /* by a power lock of its own */
        wake_up(ESP_SLEEP_WAKEUP_TIMER);
        drivers_at_work++;
    } else {
        return false;
    }
    return true;
}

esp_err_t esp_pm_configure(const void *config)
{
    const esp_pm_config_t *wanted = config;

    if (wanted->max_freq_mhz != settings.max_freq_mhz || wanted->min_freq_mhz != settings.min_freq_mhz) {
        violation("the application's frequencies are changed");
    }
    settings = *wanted;
    return ESP_OK;
}

esp_err_t esp_pm_get_configuration(void *config)
{
    *(esp_pm_config_t *)config = settings;
    return ESP_OK;
}

esp_err_t esp_sleep_enable_gpio_wakeup(void)
{
    may_wake[ESP_SLEEP_WAKEUP_GPIO] = true;
    return ESP_OK;
}

esp_err_t esp_sleep_enable_uart_wakeup(int port)
{
    may_wake[ESP_SLEEP_WAKEUP_UART] = true;
    return ESP_OK;
}

esp_err_t esp_sleep_disable_wakeup_source(esp_sleep_source_t source)
{
    may_wake[source] = false;
    return ESP_OK;
}

esp_sleep_source_t esp_sleep_get_wakeup_cause(void)
{
    return cause;
}

esp_err_t esp_pm_light_sleep_register_cbs(esp_pm_sleep_cbs_register_config_t *callbacks)
{
    uses_heap(__func__);
    acquire("sleep callback");
    on_waking = callbacks->exit_cb;
    return ESP_OK;
}

esp_err_t esp_pm_light_sleep_unregister_cbs(esp_pm_sleep_cbs_register_config_t *callbacks)
{
    release("sleep callback");
    on_waking = NULL;
    return ESP_OK;
}

esp_err_t esp_pm_lock_create(esp_pm_lock_type_t type, int argument, const char *name,
                             esp_pm_lock_handle_t *lock)
{
    uses_heap(__func__);
    acquire("power lock");
    *lock = &the_lock;
    return ESP_OK;
}

esp_err_t esp_pm_lock_acquire(esp_pm_lock_handle_t lock)
{
    acquire("hold on the power lock");
    lock->count++;
    return ESP_OK;
}

esp_err_t esp_pm_lock_release(esp_pm_lock_handle_t lock)
{
    release("hold on the power lock");
    lock->count--;
    return ESP_OK;
}

esp_err_t esp_pm_lock_delete(esp_pm_lock_handle_t lock)
{
    if (lock->count > 0) {
        violation("a power lock is deleted while it is held");
    }
    release("power lock");
    return ESP_OK;
}
