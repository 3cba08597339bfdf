/* The Arduino core on the simulated board: the loop's task, time, Serial and Wire. */
#include <stdarg.h>
#include <string.h>

#include "Wire.h"
#include "esp32-hal-i2c.h"
extern "C" {
#include "driver/i2c_master.h"
#include "driver/uart.h"
#include "simulator.h"
int __wrap_puts(const char *line);
}

#define LOOP_US 50

/* Holds one of the core's mutexes until it goes out of scope. */
struct Lock {
    bool &is_held;

    explicit Lock(bool &flag) : is_held(flag)
    {
        while (is_held) {
            wait_for(20);
        }
        is_held = true;
    }
    ~Lock()
    {
        is_held = false;
    }
};

extern "C" void app_main()
{
    runs_arduino = true;
    setup();
    for (;;) {
        loop();
        compute_for(LOOP_US);
    }
}

unsigned long millis()
{
    return (uint32_t)(now_us / 1000);
}

unsigned long micros()
{
    return (uint32_t)now_us;
}

void delay(uint32_t milliseconds)
{
    vTaskDelay(milliseconds);
}

void delayMicroseconds(uint32_t microseconds)
{
    compute_for(microseconds);
}

void yield()
{
    end_turn();
}

size_t Print::printf(const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    const int size = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return write((const uint8_t *)text, (size_t)size);
}

size_t Print::println(const char *text)
{
    const size_t size = printf("%s", text);
    return size + printf("\r\n");
}

HardwareSerial Serial;
static size_t input_bytes = 256;
static bool uart_is_held;

size_t HardwareSerial::setRxBufferSize(size_t size)
{
    return uart_is_driver_installed(0) ? 0 : input_bytes = size;
}

void HardwareSerial::begin(unsigned long baud)
{
    uart_driver_install(0, (int)input_bytes, 128, 0, NULL, 0);
}

size_t HardwareSerial::write(const uint8_t *bytes, size_t size)
{
    static char line[4096];
    static size_t length;
    const Lock lock(uart_is_held);

    for (size_t i = 0; i < size && uart_is_driver_installed(0); i++) {
        if (bytes[i] == '\n') {
            line[length] = '\0';
            length = 0;
            __wrap_puts(line);
        } else if (bytes[i] != '\r') {
            line[length++] = (char)bytes[i];
        }
    }
    return size;
}

int HardwareSerial::read()
{
    const Lock lock(uart_is_held);
    uint8_t byte;
    return uart_is_driver_installed(0) && uart_read_bytes(0, &byte, 1, 0) == 1 ? byte : -1;
}

/* The board has one bus, which belongs to the TwoWire that is begun first. */
TwoWire Wire(0), Wire1(1);
static i2c_master_bus_handle_t the_bus;
static int bus_number = -1;
static uint32_t bus_hertz;
static bool bus_is_held;

static i2c_master_dev_handle_t device_at(uint8_t bus, uint16_t address)
{
    static i2c_master_dev_handle_t devices[128];
    if (bus != bus_number) {
        violation("a transfer on bus %d, which was not begun", bus);
    }
    if (!devices[address]) {
        i2c_device_config_t config = {};
        config.device_address = address;
        config.scl_speed_hz = bus_hertz;
        i2c_master_bus_add_device(the_bus, &config, &devices[address]);
    }
    return devices[address];
}

bool i2cIsInit(uint8_t bus)
{
    return bus == bus_number;
}

esp_err_t i2cWrite(uint8_t bus, uint16_t address, const uint8_t *out, size_t size,
                   uint32_t timeout_ms)
{
    const Lock lock(bus_is_held);
    return i2c_master_transmit(device_at(bus, address), out, size, (int)timeout_ms);
}

esp_err_t i2cWriteReadNonStop(uint8_t bus, uint16_t address, const uint8_t *out, size_t out_size,
                              uint8_t *in, size_t in_size, uint32_t timeout_ms, size_t *count)
{
    const Lock lock(bus_is_held);
    const esp_err_t error = i2c_master_transmit_receive(device_at(bus, address), out, out_size, in,
                                                        in_size, (int)timeout_ms);
    *count = error == ESP_OK ? in_size : 0;
    return error;
}

bool TwoWire::begin(int sda, int scl, uint32_t hertz)
{
    i2c_master_bus_config_t config = {};
    config.sda_io_num = sda;
    config.scl_io_num = scl;
    if (i2c_new_master_bus(&config, &the_bus) == ESP_OK) {
        bus_number = num;
        bus_hertz = hertz ? hertz : 100000;
    }
    return i2cIsInit(num);
}

void TwoWire::beginTransmission(uint8_t address)
{
    target = address;
    written = 0;
}

size_t TwoWire::write(uint8_t byte)
{
    out[written++] = byte;
    return 1;
}

/* Without a stop, the bytes wait for requestFrom. */
uint8_t TwoWire::endTransmission(bool stops)
{
    return stops && i2cWrite(num, target, out, written, 50) != ESP_OK ? 4 : 0;
}

size_t TwoWire::requestFrom(uint8_t address, size_t size)
{
    taken = 0;
    i2cWriteReadNonStop(num, address, out, written, in, size, 50, &received);
    return received;
}

int TwoWire::read()
{
    return taken < received ? in[taken++] : -1;
}
