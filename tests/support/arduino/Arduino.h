/* Stands in for the header of this name, as far as the library and the tests' sketches use it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "sdkconfig.h"
extern "C" {
#include "driver/gpio.h"
#include "freertos/queue.h"
#include "freertos/task.h"
}

unsigned long millis();
unsigned long micros();
void delay(uint32_t milliseconds);
void delayMicroseconds(uint32_t microseconds); /* keeps the processor */
void yield();

class Print {
public:
    virtual size_t write(const uint8_t *bytes, size_t size) = 0;
    size_t printf(const char *format, ...) __attribute__((format(printf, 2, 3)));
    size_t println(const char *text);
};

class Stream : public Print {
public:
    virtual int read() = 0;
};

class HardwareSerial : public Stream {
public:
    size_t setRxBufferSize(size_t size);
    void begin(unsigned long baud);
    size_t write(const uint8_t *bytes, size_t size) override;
    int read() override;
};

extern HardwareSerial Serial;

void setup();
void loop();
