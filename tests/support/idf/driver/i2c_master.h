/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "esp_err.h"

typedef struct i2c_bus *i2c_master_bus_handle_t;
typedef struct i2c_device *i2c_master_dev_handle_t;

typedef struct {
    int i2c_port, sda_io_num, scl_io_num;
    enum {
        I2C_CLK_SRC_DEFAULT = 1
    } clk_source;
    uint8_t glitch_ignore_cnt;
    struct {
        unsigned enable_internal_pullup : 1;
    } flags;
} i2c_master_bus_config_t;

typedef struct {
    enum {
        I2C_ADDR_BIT_LEN_7
    } dev_addr_length;
    uint16_t device_address;
    uint32_t scl_speed_hz;
} i2c_device_config_t;

esp_err_t i2c_new_master_bus(const i2c_master_bus_config_t *config, i2c_master_bus_handle_t *bus);
esp_err_t i2c_master_bus_add_device(i2c_master_bus_handle_t bus, const i2c_device_config_t *config,
                                    i2c_master_dev_handle_t *device);
esp_err_t i2c_master_bus_rm_device(i2c_master_dev_handle_t device);
esp_err_t i2c_del_master_bus(i2c_master_bus_handle_t bus);
/* i2c_master_probe is left out on purpose: it never frees a stuck bus. */
esp_err_t i2c_master_transmit(i2c_master_dev_handle_t device, const uint8_t *out, size_t size,
                              int timeout_ms);
esp_err_t i2c_master_transmit_receive(i2c_master_dev_handle_t device, const uint8_t *out,
                                      size_t out_size, uint8_t *in, size_t in_size, int timeout_ms);
