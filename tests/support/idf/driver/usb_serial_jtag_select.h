/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#include "freertos/FreeRTOS.h"

typedef enum {
    USJ_SELECT_READ_NOTIF,
    USJ_SELECT_WRITE_NOTIF
} usj_select_notif_t;

void usb_serial_jtag_set_select_notif_callback(void (*callback)(usj_select_notif_t, BaseType_t *));
