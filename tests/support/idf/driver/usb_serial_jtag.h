/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "esp_err.h"

typedef struct {
    uint32_t tx_buffer_size, rx_buffer_size;
} usb_serial_jtag_driver_config_t;

bool usb_serial_jtag_is_connected(void);
bool usb_serial_jtag_is_driver_installed(void);
esp_err_t usb_serial_jtag_driver_install(usb_serial_jtag_driver_config_t *config);
int usb_serial_jtag_read_bytes(void *bytes, uint32_t size, uint32_t ticks);
esp_err_t usb_serial_jtag_wait_tx_done(uint32_t ticks);
esp_err_t usb_serial_jtag_driver_uninstall(void);
