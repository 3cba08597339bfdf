/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#include "driver/uart.h"

typedef enum {
    UART_SELECT_READ_NOTIF,
    UART_SELECT_WRITE_NOTIF
} uart_select_notif_t;

void uart_set_select_notif_callback(uart_port_t port,
                                    void (*callback)(uart_port_t, uart_select_notif_t, BaseType_t *));
