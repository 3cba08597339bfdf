/* Stands in for the header of this name, as far as the library uses it. */
#pragma once

#include "Arduino.h"
#include "esp_err.h"

bool i2cIsInit(uint8_t bus);
esp_err_t i2cWrite(uint8_t bus, uint16_t address, const uint8_t *out, size_t size,
                   uint32_t timeout_ms);
esp_err_t i2cWriteReadNonStop(uint8_t bus, uint16_t address, const uint8_t *out, size_t out_size,
                              uint8_t *in, size_t in_size, uint32_t timeout_ms, size_t *count);
