/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#include <stdbool.h>

#include "esp_err.h"
#include "freertos/queue.h"

typedef int uart_port_t;

bool uart_is_driver_installed(uart_port_t port);
esp_err_t uart_driver_install(uart_port_t port, int rx_size, int tx_size, int queue_size,
                              QueueHandle_t *queue, int flags);
int uart_read_bytes(uart_port_t port, void *bytes, uint32_t size, TickType_t ticks);
esp_err_t uart_wait_tx_done(uart_port_t port, TickType_t ticks);
esp_err_t uart_wait_tx_idle_polling(uart_port_t port);
esp_err_t uart_set_wakeup_threshold(uart_port_t port, int edges);
esp_err_t uart_driver_delete(uart_port_t port);
