/* A QMI8658, register by register, after QST's datasheet for the QMI8658A, Rev A. That does not say
 * how long a command takes, so its variant is that time in microseconds. */
#include <string.h>

#include "simulator.h"

#define RESET_US 15000
#define GYRO_START_US 150000
#define FRAME_WRITE_US 20

static struct {
    uint8_t registers[128], fifo[1536], command;
    unsigned first, count;
    int64_t reset_us, on_us, measured_us, done_us;
    unsigned threshold_mg, blanked; /* of the wake-on-motion mode */
    detector_t detector;
    bool is_toggled, has_dropped, is_excused;
} chip;

static int command_us;
static uint8_t pointer;
static unsigned latched_words;

#define REGISTER(address) chip.registers[address]

static void demand(bool holds, const char *rule)
{
    if (!holds && !chip.is_excused) {
        violation("QMI8658: %s", rule);
    }
}

static void reset(void)
{
    memset(&chip, 0, sizeof chip);
    REGISTER(0x00) = 0x05;
    REGISTER(0x01) = 0x7C;
    REGISTER(0x02) = 0x20;
    REGISTER(0x4D) = 0x80;
    chip.reset_us = -1000000;
    chip.done_us = NEVER;
}

static void power_on(int variant)
{
    command_us = variant;
    reset();
    chip.is_excused = now_us > 0;
}

static bool is_on(int part) /* 0 is the accelerometer, and 1 the gyroscope */
{
    return REGISTER(0x08) >> part & 1;
}

static unsigned frame_bytes(void)
{
    return 6u * (is_on(0) + is_on(1));
}

static unsigned capacity(void)
{
    return frame_bytes() * (16u << (REGISTER(0x14) >> 2 & 3));
}

static double hertz(void)
{
    const int code = REGISTER(is_on(1) ? 0x04 : 0x03) & 15;

    demand(code <= 8 && (is_on(1) || code >= 3), "a rate that it lacks");
    demand(!is_on(0) || code == (REGISTER(0x03) & 15), "two rates");
    return (is_on(1) ? 7174.4 : 8000) / (1 << code);
}

static void store_reading(int64_t time_us)
{
    const bool is_stream = (REGISTER(0x14) & 3) == 2;

    if (REGISTER(0x14) & 0x80) { /* the read mode discards it, and says nothing */
        return;
    }
    if (chip.count + frame_bytes() > capacity()) {
        chip.has_dropped = true;
        if (!is_stream || chip.count < frame_bytes()) {
            return;
        }
        chip.first += frame_bytes();
        chip.count -= frame_bytes();
    }
    for (int axis = 0; axis < 6; axis++) {
        const double scale = axis < 3 ? 2 << (REGISTER(0x03) >> 4 & 3) : 16 << (REGISTER(0x04) >> 4 & 7);
        const bool is_settled = axis < 3 || time_us > chip.on_us + GYRO_START_US + 3e6 / hertz();
        const uint16_t value = is_settled ? (uint16_t)measure(time_us, axis, scale) : 0;
        for (int byte = 0; is_on(axis / 3) && byte < 2; byte++) {
            chip.fifo[(chip.first + chip.count++) % sizeof chip.fifo] = (uint8_t)(value >> 8 * byte);
        }
    }
    chip.first %= sizeof chip.fifo;
}

static void finish_command(void)
{
    if (chip.command == 0x04) {
        chip.count = 0;
        chip.has_dropped = false;
    } else if (chip.command == 0x05) {
        REGISTER(0x14) |= 0x80;
    } else if (chip.command == 0x08) {
        demand(REGISTER(0x08) == 0 && REGISTER(0x0C) >> 6 == 0, "wake on motion is set with a part on, or not for INT1");
        chip.threshold_mg = REGISTER(0x0B);
        chip.blanked = REGISTER(0x0C) & 63;
        chip.detector = (detector_t){0};
        REGISTER(0x2F) = 0;
        chip.is_toggled = false;
    }
    REGISTER(0x2D) |= REGISTER(0x09) & 0x80; /* otherwise it answers on INT1 */
    chip.done_us = NEVER;
}

/* In this mode nothing is stored, and each event toggles INT1. */
static void watch(void)
{
    demand(!is_on(1) && (REGISTER(0x03) & 15) >= 12, "wake on motion needs the accelerometer alone, in low power");
    while (next_reading(&chip.measured_us, (double[]){128, 21, 11, 3}[REGISTER(0x03) & 3])) {
        if (chip.blanked > 0) {
            chip.blanked--;
        } else if (detects(&chip.detector, chip.measured_us, chip.threshold_mg / 1000.0, 1)) {
            REGISTER(0x2F) |= 0x04;
            chip.is_toggled = !chip.is_toggled;
        }
    }
}

static void catch_up(void)
{
    if (frame_bytes() == 0 || (REGISTER(0x14) & 3) == 0) {
        chip.measured_us = sensor_us();
    }
    if (now_us >= chip.done_us) {
        finish_command();
    }
    if (chip.threshold_mg > 0 && frame_bytes() > 0) {
        watch();
        return;
    }
    while (frame_bytes() > 0 && next_reading(&chip.measured_us, hertz())) {
        store_reading(chip.measured_us);
    }
}

static void begin(uint8_t first_register)
{
    catch_up();
    pointer = first_register;
}

static bool interrupt(void)
{
    catch_up();
    const bool has_watermark = REGISTER(0x02) & 0x04 && REGISTER(0x13) > 0 && frame_bytes() > 0 &&
                               chip.count >= REGISTER(0x13) * frame_bytes();
    return REGISTER(0x02) & 0x08 && (chip.threshold_mg > 0 ? chip.is_toggled : has_watermark);
}

static unsigned powered(void)
{
    return REGISTER(0x08) & 3;
}

static uint8_t next_address(void)
{
    return REGISTER(0x02) & 0x40 && pointer != 0x17 ? pointer++ : pointer;
}

static uint8_t read_byte(void)
{
    const uint8_t address = next_address() & 0x7F;
    const bool is_writing = sensor_us() - chip.measured_us < FRAME_WRITE_US && chip.count > 0;

    switch (address) {
    case 0x15:
        latched_words = (chip.count - (is_writing ? uncounted_bytes(frame_bytes()) : 0)) / 2;
        return (uint8_t)latched_words;
    case 0x16:
        return (uint8_t)((chip.count > 0 && chip.count == capacity()) << 7 | chip.has_dropped << 5 |
                         (chip.count > 0) << 4 | latched_words >> 8);
    case 0x2F: {
        const uint8_t flags = REGISTER(0x2F);
        REGISTER(0x2F) = 0;
        chip.is_toggled = false;
        return flags;
    }
    case 0x17:
        demand(REGISTER(0x14) & 0x80, "a read of the FIFO out of its read mode");
        demand(!(REGISTER(0x02) & 0x20), "sources differ on the order of bytes while BE is set");
        if (chip.count == 0) {
            return 0xFF;
        }
        chip.count--;
        return chip.fifo[chip.first++ % sizeof chip.fifo];
    default:
        return REGISTER(address);
    }
}

static double bandwidth(void)
{
    static const double percent[4] = {2.66, 3.63, 5.39, 13.37};
    const int bits = REGISTER(0x06) >> (is_on(1) ? 4 : 0) & 7;

    demand(!is_on(0) || bits == (REGISTER(0x06) & 7), "two filters");
    return bits & 1 ? hertz() * percent[bits >> 1] / 100 : 0;
}

static void write_register(uint8_t address, uint8_t value)
{
    demand(now_us - chip.reset_us >= RESET_US, "a write within 15 ms of a reset");
    if (address == 0x60 && value == 0xB0) {
        reset();
        chip.reset_us = now_us;
        return;
    }
    REGISTER(address & 0x7F) = value;
    if (address == 0x08 && value != 0 && chip.threshold_mg == 0) {
        chip.on_us = sensor_us();
        note_settings(is_on(0) * hertz(), is_on(1) * hertz(), bandwidth());
    } else if (address == 0x0A && value == 0) {
        REGISTER(0x2D) &= 0x7F;
    } else if (address == 0x0A) {
        demand(!(REGISTER(0x2D) & 0x80), "a command before the last was acknowledged");
        demand(value == 0x04 || value == 0x05 || value == 0x08, "a command that is not simulated");
        chip.command = value;
        chip.done_us = now_us + command_us;
    }
}

static void write_bytes(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        write_register(next_address(), bytes[i]);
    }
}

const chip_t qmi8658 = {0x17, power_on, begin, read_byte, write_bytes, interrupt, powered};
