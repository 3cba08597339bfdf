/* An MPU6050 or a relative, register by register. Its variant is what WHO_AM_I answers, and any
 * that is not named below behaves as an MPU6500. A negative one has no FIFO, as a simulator may
 * not. */
#include <stdlib.h>
#include <string.h>

#include "simulator.h"

#define GYRO_START_US 30000

static struct {
    uint8_t registers[128], fifo[1024], last_byte;
    unsigned first, count;
    int64_t reset_us, awake_us, measured_us;
    detector_t detector;
    bool has_watermark;
    bool is_excused; /* after a reset that the driver cannot know of */
} chip;

static int variant;
static uint8_t pointer;
static unsigned latched_count;

#define REGISTER(address) chip.registers[address]

static void demand(bool holds, const char *rule)
{
    if (!holds && !chip.is_excused) {
        violation("MPU6050: %s", rule);
    }
}

static bool is_true_6050(void)
{
    return abs(variant) == 0x68 || variant == 0x72;
}

/* The ICM-20602 and the MPU6886 put the temperature in the FIFO with either sensor. */
static bool adds_temperature(void)
{
    return variant == 0x12 || variant == 0x19;
}

static unsigned fifo_bytes(void)
{
    return variant == 0x12 ? 1008 : is_true_6050() || variant == 0x19 ? 1024 : 512;
}

static void reset(void)
{
    memset(&chip, 0, sizeof chip);
    REGISTER(0x6B) = variant == 0x12 ? 0x41 : fifo_bytes() > 512 ? 0x40 : 0x01;
    REGISTER(0x75) = (uint8_t)abs(variant);
    chip.reset_us = -1000000;
}

static void power_on(int new_variant)
{
    variant = new_variant;
    reset();
    chip.is_excused = now_us > 0;
}

static void store(uint8_t byte)
{
    if (chip.count == fifo_bytes()) {
        chip.first++;
        chip.count--;
        REGISTER(0x3A) |= REGISTER(0x38) & 0x10;
    }
    chip.fifo[(chip.first + chip.count++) % sizeof chip.fifo] = byte;
}

/* The words from 0x3B on are accel x, y, z, temperature, gyro x, y, z. */
static bool is_in_fifo(int word)
{
    static const uint8_t bits[2][7] = {{0x08, 0x08, 0x08, 0x80, 0x40, 0x20, 0x10},
                                       {0x08, 0x08, 0x08, 0x18, 0x10, 0x10, 0x10}};
    return REGISTER(0x23) & bits[adds_temperature()][word];
}

static bool has_axis_thresholds(void)
{
    return adds_temperature() || variant == 0x98;
}

static void watch(int64_t time_us)
{
    const bool is_on = is_true_6050() ? (REGISTER(0x1C) & 7) == 7 && REGISTER(0x20) > 0 : REGISTER(0x69) == 0xC0;
    const double threshold = (is_true_6050() ? 0.002 : 0.004) * REGISTER(has_axis_thresholds() ? 0x22 : 0x1F);

    if (!is_on || REGISTER(0x6C) & 0x38) {
        chip.detector = (detector_t){0};
    } else if (detects(&chip.detector, time_us, threshold, !is_true_6050())) {
        REGISTER(0x3A) |= REGISTER(0x38) & 0xE0;
    }
}

static void take_reading(int64_t time_us)
{
    int16_t words[7] = {[3] = 0x1234};

    for (int i = 0; i < 3; i++) {
        if (!(REGISTER(0x6C) & 0x20 >> i)) {
            words[i] = measure(time_us, i, 2 << (REGISTER(0x1C) >> 3 & 3));
        }
        if (time_us >= chip.awake_us + GYRO_START_US && !(REGISTER(0x6C) & 0x04 >> i)) {
            words[4 + i] = measure(time_us, 3 + i, 250 << (REGISTER(0x1B) >> 3 & 3));
        }
    }
    for (int i = 0; i < 14; i++) {
        REGISTER(0x3B + i) = (uint8_t)((uint16_t)words[i / 2] >> (i % 2 ? 0 : 8));
        if (variant > 0 && REGISTER(0x6A) & 0x40 && is_in_fifo(i / 2)) {
            store(REGISTER(0x3B + i));
        }
    }
    const unsigned level = (REGISTER(0x60) & 3) << 8 | REGISTER(0x61);
    chip.has_watermark = level > 0 && (chip.has_watermark || chip.count >= level);
    watch(time_us);
}

/* At 8 kHz only the MPU6050 heeds the divider. */
static int64_t reading_period_us(void)
{
    const int filter = REGISTER(0x1A) & 7, divisor = 1 + REGISTER(0x19);

    if (REGISTER(0x6B) & 0x20 && !has_axis_thresholds()) { /* it cycles */
        return is_true_6050() ? (int[]){800000, 200000, 50000, 25000}[REGISTER(0x6C) >> 6] : 4096000 >> REGISTER(0x1E);
    }
    return filter > 0 && filter < 7 ? 1000 * divisor : is_true_6050() ? 125 * divisor : 125;
}

static void catch_up(void)
{
    const int64_t period_us = reading_period_us();

    if (!(REGISTER(0x6B) & 0x40) && chip.measured_us) {
        int64_t time_us = (chip.measured_us / period_us + 1) * period_us;
        for (; time_us <= sensor_us(); time_us += period_us) {
            take_reading(time_us);
        }
    }
    chip.measured_us = sensor_us();
}

static void begin(uint8_t first_register)
{
    demand(now_us - chip.reset_us >= 100000, "an access within 100 ms of a reset");
    catch_up();
    pointer = first_register;
}

/* Unless it is latched, its pulses are too short to wake a chip. */
static bool interrupt(void)
{
    catch_up();
    return REGISTER(0x37) == 0x20 && (REGISTER(0x3A) & REGISTER(0x38) || chip.has_watermark);
}

static unsigned powered(void)
{
    if (REGISTER(0x6B) & 0x40) {
        return 0;
    }
    return ((REGISTER(0x6C) & 0x38) != 0x38 ? ACCEL_ON : 0) | ((REGISTER(0x6C) & 7) != 7 ? GYRO_ON : 0);
}

static unsigned frame_bytes(void)
{
    unsigned size = 0;
    for (int i = 0; i < 7; i++) {
        size += is_in_fifo(i) ? 2 : 0;
    }
    return size;
}

static uint8_t read_byte(void)
{
    if (pointer == 0x74) {
        chip.has_watermark = false;
        if (chip.count) {
            chip.last_byte = chip.fifo[chip.first++ % sizeof chip.fifo];
            chip.count--;
        }
        return chip.last_byte;
    }
    const uint8_t value = REGISTER(pointer & 0x7F);
    switch (pointer++) {
    case 0x3A:
        REGISTER(0x3A) = 0;
        return value;
    case 0x72:
        latched_count = chip.count >= 14 ? chip.count - uncounted_bytes(frame_bytes()) : chip.count;
        return (uint8_t)(latched_count >> 8);
    case 0x73:
        return (uint8_t)latched_count;
    default:
        return value;
    }
}

static void write_register(uint8_t address, uint8_t value)
{
    if (address == 0x6B && value & 0x80) {
        reset();
        chip.reset_us = now_us;
        return;
    }
    if (address == 0x6B || (address == 0x6C && !(REGISTER(0x6B) & 0x40))) {
        chip.awake_us = sensor_us();
    } else if (REGISTER(0x6B) & 0x40) {
        demand(false, "a setting while it sleeps");
        return;
    }
    demand(address != 0x1D || !is_true_6050(), "a write to a register that it lacks");
    demand(address != 0x23 || !adds_temperature() || !(value & ~0x18), "a reserved bit is set");
    demand((address != 0x60 && address != 0x61) || adds_temperature(), "a watermark that it lacks");
    demand((address != 0x1E && address != 0x69) || !is_true_6050(), "a later part's wake on motion");
    demand(address != 0x38 || !(value & 0xE0) || (value & 0xE0) == (has_axis_thresholds() || variant == 0xAF ? 0xE0 : 0x40),
           "another part's bits for motion");
    demand(address != 0x6B || !(value & 0x20) || (REGISTER(0x6C) & 7) == 7, "cycling with the gyroscope on");
    if (address == 0x1C && (value & 7) == 0) {
        chip.detector = (detector_t){0};
    }
    if (address == 0x61 && value == 0 && REGISTER(0x60) == 0) {
        chip.has_watermark = false;
    }
    if (address == 0x6A && value & 0x40 && variant > 0) {
        note("mpu filters=%d,%d", REGISTER(0x1A), REGISTER(is_true_6050() ? 0x1A : 0x1D));
        static const double bandwidths[8] = {0, 188, 98, 42, 20, 10, 5, 0};
        const double hertz = 1e6 / (double)reading_period_us();
        demand(!(REGISTER(0x6C) & 0x07) || (REGISTER(0x6B) & 7) <= !is_true_6050(), "its clock is a gyroscope that is off");
        note_settings(REGISTER(0x6C) & 0x38 ? 0 : hertz, REGISTER(0x6C) & 0x07 ? 0 : hertz,
                      bandwidths[REGISTER(0x1A) & 7]);
    }
    if (address == 0x6A && value & 0x04) {
        demand(!((REGISTER(0x6A) | value) & 0x40), "a FIFO reset while the FIFO is on");
        chip.count = 0;
        value &= (uint8_t)~0x04;
    }
    REGISTER(address & 0x7F) = value;
}

static void write_bytes(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        write_register(pointer++, bytes[i]);
    }
}

const chip_t mpu6050 = {0x74, power_on, begin, read_byte, write_bytes, interrupt, powered};
