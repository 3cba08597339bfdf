/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

void uart_vfs_dev_use_driver(int port);
void uart_vfs_dev_use_nonblocking(int port);
