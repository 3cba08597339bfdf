/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#include <stdint.h>

#include "esp_err.h"

typedef int gpio_num_t;

typedef struct {
    uint64_t pin_bit_mask;
    enum {
        GPIO_MODE_DISABLE,
        GPIO_MODE_INPUT,
        GPIO_MODE_OUTPUT
    } mode;
    enum {
        GPIO_PULLUP_DISABLE,
        GPIO_PULLUP_ENABLE
    } pull_up_en;
    enum {
        GPIO_PULLDOWN_DISABLE,
        GPIO_PULLDOWN_ENABLE
    } pull_down_en;
} gpio_config_t;

typedef enum {
    GPIO_INTR_DISABLE,
    GPIO_INTR_LOW_LEVEL = 4,
    GPIO_INTR_HIGH_LEVEL
} gpio_int_type_t;

esp_err_t gpio_config(const gpio_config_t *config);
esp_err_t gpio_set_level(gpio_num_t pin, uint32_t level);
int gpio_get_level(gpio_num_t pin);
esp_err_t gpio_install_isr_service(int flags);
esp_err_t gpio_isr_handler_add(gpio_num_t pin, void (*handler)(void *), void *argument);
esp_err_t gpio_isr_handler_remove(gpio_num_t pin);
esp_err_t gpio_set_intr_type(gpio_num_t pin, gpio_int_type_t type);
esp_err_t gpio_intr_enable(gpio_num_t pin);
esp_err_t gpio_intr_disable(gpio_num_t pin);
esp_err_t gpio_wakeup_enable(gpio_num_t pin, gpio_int_type_t type);
esp_err_t gpio_wakeup_disable(gpio_num_t pin);
esp_err_t gpio_sleep_sel_dis(gpio_num_t pin);
