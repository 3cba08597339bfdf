/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#include <stdint.h>

#include "esp_err.h"

typedef const char *esp_event_base_t;
typedef void (*esp_event_handler_t)(void *argument, esp_event_base_t base, int32_t event,
                                    void *data);

#define ESP_EVENT_ANY_ID (-1)

esp_err_t esp_event_loop_create_default(void);
esp_err_t esp_event_handler_register(esp_event_base_t base, int32_t event,
                                     esp_event_handler_t handler, void *argument);
esp_err_t esp_event_handler_unregister(esp_event_base_t base, int32_t event,
                                       esp_event_handler_t handler);
