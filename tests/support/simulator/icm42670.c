/* An ICM-42670-P, register by register, after its datasheet DS-000451 and TDK's driver. Its variant
 * is what WHO_AM_I answers. */
#include <string.h>

#include "simulator.h"

#define GYRO_START_US 70000
#define FIFO_BYTES 1024
#define INVALID (-32768)

static struct {
    uint8_t registers[128], fifo_config5, thresholds[3];
    uint8_t packets[FIFO_BYTES / 8 + 2][16];
    unsigned first, count;
    int64_t no_access_until_us, no_write_until_us, gyro_on_us, measured_us;
    detector_t detector;
    int64_t watched_us;
    bool is_excused;
} chip;

static int id;
static uint8_t pointer;
static unsigned offset; /* into the packet being read; each transfer starts a packet again */

#define REGISTER(address) chip.registers[address]
#define PACKET(index) chip.packets[(chip.first + (index)) % (sizeof chip.packets / sizeof *chip.packets)]

static void demand(bool holds, const char *rule)
{
    if (!holds && !chip.is_excused) {
        violation("ICM-42670: %s", rule);
    }
}

static void reset(void)
{
    static const uint8_t values[128] = {
        [0x01] = 0x04, [0x03] = 0x2B, [0x04] = 0x0D, [0x05] = 0x05, [0x20] = 0x06,
        [0x21] = 0x06, [0x23] = 0x31, [0x24] = 0x41, [0x25] = 0x08, [0x28] = 0x01, [0x2B] = 0x10,
        [0x34] = 0x04, [0x35] = 0x30, [0x36] = 0x4D, [0x3A] = 0x10};

    memset(&chip, 0, sizeof chip);
    memcpy(chip.registers, values, sizeof values);
    REGISTER(0x75) = (uint8_t)id;
    chip.fifo_config5 = 0x20;
}

static void power_on(int variant)
{
    id = variant;
    reset();
    chip.is_excused = now_us > 0;
}

static bool is_on(int part) /* 0 is the accelerometer, and 1 the gyroscope; in low-noise mode */
{
    return (REGISTER(0x1F) >> 2 * part & 3) == 3;
}

static bool is_in_low_power(void)
{
    return (REGISTER(0x1F) & 3) == 2;
}

static bool has_clock(void)
{
    return REGISTER(0x1F) & 0x90 || is_on(0) || is_on(1);
}

static double hertz(int part)
{
    const int code = REGISTER(0x21 - part) & 15;

    demand(code >= 5 && code <= 12, "a rate that it lacks");
    return is_on(part) ? 1600.0 / (1 << (code - 5)) : 0;
}

static unsigned packet_bytes(void)
{
    return (chip.fifo_config5 & 3) == 3 ? 16 : 8;
}

static void store_reading(int64_t time_us)
{
    /* One packet's room is reserved, and a cache holds two more. */
    if (chip.count == FIFO_BYTES / packet_bytes() + 1) {
        REGISTER(0x3A) |= 0x02;
        if (REGISTER(0x28) & 2) {
            return;
        }
        chip.first++;
        chip.count--;
    }
    uint8_t *packet = PACKET(chip.count++), *next = packet + 1;
    memset(packet, 0x11, 16);
    packet[0] = (uint8_t)((chip.fifo_config5 & 1) << 6 | (chip.fifo_config5 & 2) << 4 | (packet_bytes() == 16) << 3);
    for (int axis = 0; axis < 6; axis++) {
        const int part = axis / 3;
        const bool is_valid = is_on(part) && (part == 0 || time_us > chip.gyro_on_us + GYRO_START_US);
        const double scale = (part ? 2000 : 16) >> (REGISTER(0x21 - part) >> 5 & 3);
        const uint16_t value = (uint16_t)(is_valid ? measure(time_us, axis, scale) : INVALID);
        if (chip.fifo_config5 >> part & 1) {
            *next++ = (uint8_t)(REGISTER(0x35) & 0x10 ? value >> 8 : value);
            *next++ = (uint8_t)(REGISTER(0x35) & 0x10 ? value : value >> 8);
        }
    }
}

static void watch(void)
{
    if (!(REGISTER(0x27) & 1) || !(is_on(0) || is_in_low_power())) {
        chip.detector = (detector_t){0};
        chip.watched_us = sensor_us();
        return;
    }
    demand(chip.thresholds[0] == chip.thresholds[1] && chip.thresholds[0] == chip.thresholds[2], "thresholds that differ");
    while (next_reading(&chip.watched_us, 1600.0 / (1 << ((REGISTER(0x21) & 15) - 5)))) {
        if (detects(&chip.detector, chip.watched_us, chip.thresholds[0] / 256.0, REGISTER(0x27) >> 1 & 1)) {
            REGISTER(0x3B) |= 0x07;
        }
    }
}

static void catch_up(void)
{
    watch();
    if (REGISTER(0x28) & 1 || !(chip.fifo_config5 & 3) || !(is_on(0) || is_on(1))) {
        chip.measured_us = sensor_us();
    } else {
        demand(!is_on(0) || !is_on(1) || hertz(0) == hertz(1), "two rates");
        while (next_reading(&chip.measured_us, hertz(is_on(1)))) {
            store_reading(chip.measured_us);
            if (REGISTER(0x2B) & 0x04 && chip.count == REGISTER(0x29)) {
                REGISTER(0x3A) |= 0x04;
            }
        }
    }
}

static void begin(uint8_t first_register)
{
    demand(now_us >= chip.no_access_until_us, "an access too soon after a reset, or a write to MREG1");
    catch_up();
    pointer = first_register;
    offset = 0;
}

static bool interrupt(void)
{
    catch_up();
    return (REGISTER(0x06) & 7) == 7 && (REGISTER(0x3A) & REGISTER(0x2B) || REGISTER(0x3B) & REGISTER(0x2C));
}

static unsigned powered(void)
{
    return (REGISTER(0x1F) & 2 ? ACCEL_ON : 0) | (REGISTER(0x1F) & 12 ? GYRO_ON : 0);
}

static uint8_t read_fifo(void)
{
    if (chip.count == 0) {
        return 0xFF;
    }
    const uint8_t byte = PACKET(0)[offset++];
    if (offset == packet_bytes()) {
        chip.first++;
        chip.count--;
        offset = 0;
    }
    return byte;
}

static uint8_t read_byte(void)
{
    if (pointer == 0x3F) {
        return read_fifo();
    }
    const uint8_t address = pointer++ & 0x7F, value = REGISTER(address);
    const unsigned count = chip.count * (REGISTER(0x35) & 0x40 ? 1 : packet_bytes());

    switch (address) {
    case 0x00:
        return (uint8_t)(0x01 | has_clock() << 3);
    case 0x3A:
    case 0x3B:
        REGISTER(address) = 0;
        return value;
    case 0x3D:
    case 0x3E:
        return (uint8_t)((address == 0x3D) == !!(REGISTER(0x35) & 0x20) ? count >> 8 : count);
    default:
        return value;
    }
}

static double bandwidth(void)
{
    static const double figures[8] = {0, 180, 121, 73, 53, 34, 25, 16};
    const int code = REGISTER(is_on(1) ? 0x23 : 0x24) & 7;

    demand(!is_on(0) || code == (REGISTER(0x24) & 7), "two filters");
    return figures[code];
}

static void write_register(uint8_t address, uint8_t value)
{
    demand(now_us >= chip.no_write_until_us, "a write within 200 us of turning a part on");
    demand(address != 0x29 || !(REGISTER(0x2B) & 0x04), "a new watermark while its interrupt is on");
    demand(address != 0x24 || !is_in_low_power(), "a new mean in the low-power mode");
    if (address == 0x1F && value != 0 && is_in_low_power() != ((value & 3) == 2)) {
        demand((is_in_low_power() ? REGISTER(0x1F) : value) & 0x80, "the low-power mode is entered or left without the RC clock");
    }
    if (address == 0x02 && value & 0x10) {
        reset();
        chip.no_access_until_us = now_us + 1000;
    } else if (address == 0x02 && value & 0x04) {
        demand(has_clock(), "a flush with no clock");
        chip.count = 0;
    } else if (address == 0x7B) {
        demand(has_clock(), "a write to MREG1 with no clock");
        const unsigned axis = REGISTER(0x7A) - 0x4Bu;
        demand(REGISTER(0x79) == 0 && (REGISTER(0x7A) == 1 || axis < 3), "a register that is not simulated");
        if (has_clock()) {
            *(axis < 3 ? &chip.thresholds[axis] : &chip.fifo_config5) = value;
        }
        chip.no_access_until_us = now_us + 10;
    } else {
        REGISTER(address & 0x7F) = value;
    }
    if (address == 0x1F && (is_on(0) || is_on(1))) {
        chip.gyro_on_us = sensor_us();
        chip.no_write_until_us = now_us + 200;
        note_settings(hertz(0), hertz(1), bandwidth());
    }
}

static void write_bytes(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        write_register(pointer++, bytes[i]);
    }
}

const chip_t icm42670 = {0x3F, power_on, begin, read_byte, write_bytes, interrupt, powered};
