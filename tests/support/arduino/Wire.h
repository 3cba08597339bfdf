/* Stands in for the header of this name, as far as the library and the tests' sketches use it. */
#pragma once

#include "Arduino.h"

class TwoWire {
public:
    explicit TwoWire(uint8_t bus) : num(bus) {}
    bool begin(int sda, int scl, uint32_t hertz = 0);
    void beginTransmission(uint8_t address);
    size_t write(uint8_t byte);
    uint8_t endTransmission(bool stops);
    size_t requestFrom(uint8_t address, size_t size);
    int read();

protected:
    uint8_t num;

private:
    /* As in the core, all tasks share these. */
    uint8_t target, out[128], in[128];
    size_t written, received, taken;
};

extern TwoWire Wire, Wire1;
