/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

void usb_serial_jtag_vfs_use_driver(void);
void usb_serial_jtag_vfs_use_nonblocking(void);
