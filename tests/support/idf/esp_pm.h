/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "esp_err.h"

typedef struct {
    int max_freq_mhz, min_freq_mhz;
    bool light_sleep_enable;
} esp_pm_config_t;

typedef enum {
    ESP_PM_NO_LIGHT_SLEEP = 2
} esp_pm_lock_type_t;

typedef struct esp_pm_lock *esp_pm_lock_handle_t;

typedef struct {
    esp_err_t (*exit_cb)(int64_t slept_us, void *argument);
} esp_pm_sleep_cbs_register_config_t;

esp_err_t esp_pm_light_sleep_register_cbs(esp_pm_sleep_cbs_register_config_t *callbacks);
esp_err_t esp_pm_light_sleep_unregister_cbs(esp_pm_sleep_cbs_register_config_t *callbacks);
esp_err_t esp_pm_configure(const void *config);
esp_err_t esp_pm_get_configuration(void *config);
esp_err_t esp_pm_lock_create(esp_pm_lock_type_t type, int argument, const char *name,
                             esp_pm_lock_handle_t *lock);
esp_err_t esp_pm_lock_acquire(esp_pm_lock_handle_t lock);
esp_err_t esp_pm_lock_release(esp_pm_lock_handle_t lock);
esp_err_t esp_pm_lock_delete(esp_pm_lock_handle_t lock);
