/* GPIOs, and their interrupts. Each change of an output is noted. */
#include "driver/gpio.h"
#include "simulator.h"

#define PIN_COUNT 64
#define LOOK_US 500 /* how often a level that may change by itself is looked at */

static struct pin {
    bool is_output, is_pulled_up, is_pulled_down, is_grounded;
    bool is_needed_in_sleep, is_kept_in_sleep;
    bool wakes;
    int level;
    gpio_int_type_t type;
    void (*handler)(void *);
    void *argument;
} pins[PIN_COUNT];

static bool has_service;
static uint64_t interrupting; /* a bit for each pin whose interrupt is on */

bool pins_step(const step_t *step)
{
    if (!is_step(step, "press") && !is_step(step, "release")) {
        return false;
    }
    pins[(int)step->number].is_grounded = is_step(step, "press");
    return true;
}

bool pin_is_driven(int pin, int level)
{
    return pins[pin].is_output && pins[pin].level == level;
}

void pin_is_needed_in_sleep(int pin)
{
    pins[pin].is_needed_in_sleep = true;
}

void pins_sleep(void)
{
    for (int pin = 0; pin < PIN_COUNT; pin++) {
        if (pins[pin].is_needed_in_sleep && !pins[pin].is_kept_in_sleep) {
            violation("GPIO %d floats in sleep", pin);
        }
    }
}

int64_t take_interrupts(void)
{
    for (uint64_t left = interrupting; left; left &= left - 1) {
        const int number = __builtin_ctzll(left);
        struct pin *pin = &pins[number];

        if (pin->type != GPIO_INTR_DISABLE && gpio_get_level(number) == (pin->type == GPIO_INTR_HIGH_LEVEL) &&
            (!is_asleep() || (pin->wakes && wake_up(ESP_SLEEP_WAKEUP_GPIO)))) {
            pin->handler(pin->argument);
            if (interrupting >> number & 1) {
                violation("the interrupt of GPIO %d never ends", number);
            }
        }
    }
    return interrupting & sensor_pin_mask() ? now_us + LOOK_US : NEVER;
}

esp_err_t gpio_config(const gpio_config_t *config)
{
    const int pin = __builtin_ctzll(config->pin_bit_mask);
    pins[pin].is_output = config->mode == GPIO_MODE_OUTPUT;
    pins[pin].is_pulled_up = config->mode == GPIO_MODE_INPUT && config->pull_up_en;
    pins[pin].is_pulled_down = config->mode == GPIO_MODE_INPUT && config->pull_down_en;
    if (pins[pin].is_output) {
        pin_is_needed_in_sleep(pin);
        note("pin %d %d", pin, pins[pin].level);
    }
    return ESP_OK;
}

esp_err_t gpio_set_level(gpio_num_t pin, uint32_t level)
{
    if (pins[pin].is_output && pins[pin].level != (int)level) {
        note("pin %d %d", pin, (int)level);
    }
    pins[pin].level = (int)level;
    return ESP_OK;
}

int gpio_get_level(gpio_num_t pin)
{
    if (sensor_pin_mask() >> pin & 1) {
        return sensor_level();
    }
    if (!pins[pin].is_pulled_up && !pins[pin].is_pulled_down) {
        violation("GPIO %d is read while it floats", pin);
    }
    return pins[pin].is_pulled_up && !pins[pin].is_grounded;
}

esp_err_t gpio_install_isr_service(int flags)
{
    const bool had_service = has_service;

    uses_heap(__func__);
    has_service = true;
    return had_service ? ESP_ERR_INVALID_STATE : ESP_OK;
}

esp_err_t gpio_isr_handler_add(gpio_num_t pin, void (*handler)(void *), void *argument)
{
    if (!has_service) {
        return ESP_ERR_INVALID_STATE;
    }
    acquire("interrupt handler");
    pins[pin].handler = handler;
    pins[pin].argument = argument;
    return gpio_intr_enable(pin);
}

esp_err_t gpio_isr_handler_remove(gpio_num_t pin)
{
    release("interrupt handler");
    pins[pin].handler = NULL;
    return gpio_intr_disable(pin);
}

esp_err_t gpio_set_intr_type(gpio_num_t pin, gpio_int_type_t type)
{
    pins[pin].type = type;
    return ESP_OK;
}

esp_err_t gpio_intr_enable(gpio_num_t pin)
{
    interrupting |= 1ULL << pin;
    return ESP_OK;
}

esp_err_t gpio_intr_disable(gpio_num_t pin)
{
    interrupting &= ~(1ULL << pin);
    return ESP_OK;
}

/* On some chips each call takes a clock, which only its own gpio_wakeup_disable gives back. */
esp_err_t gpio_wakeup_enable(gpio_num_t pin, gpio_int_type_t type)
{
    acquire("pin that wakes");
    pins[pin].wakes = pins[pin].is_kept_in_sleep = true;
    return gpio_set_intr_type(pin, type);
}

esp_err_t gpio_wakeup_disable(gpio_num_t pin)
{
    release("pin that wakes");
    pins[pin].wakes = pins[pin].is_kept_in_sleep = false;
    return ESP_OK;
}

esp_err_t gpio_sleep_sel_dis(gpio_num_t pin)
{
    pins[pin].is_kept_in_sleep = true;
    return ESP_OK;
}
