/* The I2C bus with one sensor on it, the motion that the sensor feels, and their faults. A
 * stranger may share the bus, or take the sensor's place. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "driver/i2c_master.h"
#include "simulator.h"

struct i2c_bus {
    bool exists;
};

struct i2c_device {
    uint16_t address;
    uint32_t hertz;
};

static struct i2c_bus the_bus;
static struct i2c_device devices[4];
static int device_count, transfers_under_way;

static const chip_t *chip;
static unsigned chip_address;
static int chip_variant, needed_pin = -1, needed_level;
static int interrupt_pin = -1, stuck_level = -1;
static double clock_rate = 1;
static const float (*motion)[6];
static size_t motion_rows;
static double motion_hz;

static bool is_unplugged, counts_partly, will_cut, will_glitch;
static int nacks, passes_before_fault;
static int64_t hold_us;

/* Someone else's chip: plain registers, whose pointer wraps after the last. */
static struct {
    unsigned address;
    const uint8_t *registers;
    size_t count;
} stranger;

int64_t sensor_us(void)
{
    return (int64_t)((double)now_us * clock_rate);
}

bool next_reading(int64_t *time_us, double hertz)
{
    const double number = floor((double)*time_us * hertz / 1e6 + 1e-6) + 1;
    const int64_t next_us = (int64_t)ceil(number * 1e6 / hertz);

    if (next_us > sensor_us()) {
        return false;
    }
    *time_us = next_us;
    return true;
}

void note_settings(double accel_hz, double gyro_hz, double low_pass_hz)
{
    note("sensor accel=%g gyro=%g low_pass=%.3g", accel_hz, gyro_hz, low_pass_hz);
}

int16_t measure(int64_t time_us, int axis, double full_scale)
{
    if (!motion) {
        return 0;
    }
    const size_t row = (size_t)((double)time_us * motion_hz / 1e6 + 1e-6) % motion_rows;
    return (int16_t)fmax(-32768, fmin(32767, rint((double)motion[row][axis] / full_scale * 32768)));
}

bool detects(detector_t *detector, int64_t time_us, double threshold_g, double follows)
{
    bool is_over = false;

    for (int axis = 0; axis < 3; axis++) {
        const double change = measure(time_us, axis, 16) / 2048.0 - detector->reference[axis];
        is_over |= detector->has_reference && fabs(change) > threshold_g;
        detector->reference[axis] += detector->has_reference ? follows * change : change;
    }
    detector->has_reference = true;
    return is_over;
}

uint64_t sensor_pin_mask(void)
{
    return interrupt_pin < 0 ? 0 : 1ULL << interrupt_pin;
}

int sensor_level(void)
{
    return stuck_level >= 0 ? stuck_level : !is_unplugged && chip->interrupt();
}

static void note_powered_parts(void)
{
    static unsigned noted;
    const unsigned parts = chip->powered();

    if (parts != noted) {
        note("powered %s", (const char *[]){"none", "accel", "gyro", "both"}[parts]);
        noted = parts;
    }
}

unsigned uncounted_bytes(unsigned frame_bytes)
{
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return counts_partly && state >> 30 == 0 ? (state >> 8) % frame_bytes : 0;
}

static const chip_t *chip_named(const step_t *step)
{
    static const struct {
        const char *name;
        const chip_t *chip;
    } chips[] = {{"bmi270", &bmi270},   {"mpu6050", &mpu6050}, {"lsm6ds3", &lsm6ds3},
                 {"lsm6dso", &lsm6dso}, {"qmi8658", &qmi8658}, {"icm42670", &icm42670}};

    for (size_t i = 0; i < sizeof chips / sizeof *chips; i++) {
        if (is_step(step, chips[i].name)) {
            return chips[i].chip;
        }
    }
    return NULL;
}

bool bus_step(const step_t *step)
{
    if (chip_named(step)) { /* address, variant */
        chip = chip_named(step);
        sscanf(step->text, "%u %d", &chip_address, &chip_variant);
        chip->power_on(chip_variant);
    } else if (is_step(step, "motion")) { /* rows a second, file of float32 [rows, 6] */
        motion_hz = step->number;
        motion = read_file(strchr(step->text, ' ') + 1, &motion_rows);
        motion_rows /= sizeof *motion;
    } else if (is_step(step, "stranger")) { /* address, file of its registers */
        stranger.address = (unsigned)step->number;
        stranger.registers = read_file(strchr(step->text, ' ') + 1, &stranger.count);
    } else if (is_step(step, "needs_pin")) {
        sscanf(step->text, "%d %d", &needed_pin, &needed_level);
    } else if (is_step(step, "int1")) { /* the GPIO that it is wired to */
        interrupt_pin = (int)step->number;
    } else if (is_step(step, "int1_stuck")) { /* at this level, or -1 for mended */
        stuck_level = (int)step->number;
    } else if (is_step(step, "clock")) {
        clock_rate = step->number;
    } else if (is_step(step, "partial_frames")) {
        counts_partly = true;
    } else if (is_step(step, "unplug") || is_step(step, "plug") || is_step(step, "reset")) {
        is_unplugged = is_step(step, "unplug");
        chip->power_on(chip_variant);
    } else if (is_step(step, "after")) { /* so many transfers go well before a nack or a hold */
        passes_before_fault = (int)step->number;
    } else if (is_step(step, "nack")) {
        nacks = (int)step->number;
    } else if (is_step(step, "hold_ms")) { /* another user of the bus keeps it */
        hold_us = (int64_t)(step->number * 1000);
    } else if (is_step(step, "cut")) { /* the next FIFO read fails half way */
        will_cut = true;
    } else if (is_step(step, "glitch")) { /* the sensor resets during the next FIFO read */
        will_glitch = true;
    } else {
        return false;
    }
    return true;
}

static bool is_acknowledged(uint16_t address, int timeout_ms)
{
    if (timeout_ms < 0) {
        violation("a transfer may wait for ever");
    }
    if (passes_before_fault > 0) {
        passes_before_fault--;
    } else if (hold_us > 0) {
        const int64_t held_us = hold_us;
        hold_us = 0;
        work_for(held_us);
    } else if (nacks > 0) {
        nacks--;
        return false;
    }
    return chip && address == chip_address && !is_unplugged &&
           (needed_pin < 0 || pin_is_driven(needed_pin, needed_level));
}

static void clock_out(const struct i2c_device *device, size_t bytes)
{
    if (device->address == 0) {
        violation("a transfer to an I2C device that was removed");
    }
    transfers_under_way++;
    work_for((int64_t)(bytes * 9 * 1000000 / device->hertz));
    transfers_under_way--;
}

esp_err_t i2c_new_master_bus(const i2c_master_bus_config_t *config, i2c_master_bus_handle_t *bus)
{
    uses_heap(__func__);
    if (the_bus.exists) {
        return ESP_ERR_INVALID_STATE;
    }
    pin_is_needed_in_sleep(config->sda_io_num);
    pin_is_needed_in_sleep(config->scl_io_num);
    note("bus sda=%d scl=%d", config->sda_io_num, config->scl_io_num);
    acquire("I2C bus");
    the_bus.exists = true;
    *bus = &the_bus;
    return ESP_OK;
}

esp_err_t i2c_master_bus_add_device(i2c_master_bus_handle_t bus, const i2c_device_config_t *config,
                                    i2c_master_dev_handle_t *device)
{
    uses_heap(__func__);
    acquire("I2C device");
    device_count++;
    for (*device = devices; (*device)->address != 0; ++*device) {
    }
    **device = (struct i2c_device){config->device_address, config->scl_speed_hz};
    return bus->exists ? ESP_OK : ESP_FAIL;
}

esp_err_t i2c_master_bus_rm_device(i2c_master_dev_handle_t device)
{
    if (transfers_under_way > 0) {
        return ESP_ERR_INVALID_STATE;
    }
    release("I2C device");
    device_count--;
    device->address = 0;
    return ESP_OK;
}

esp_err_t i2c_del_master_bus(i2c_master_bus_handle_t bus)
{
    if (device_count > 0) {
        return ESP_ERR_INVALID_STATE;
    }
    release("I2C bus");
    bus->exists = false;
    return ESP_OK;
}

esp_err_t i2c_master_transmit(i2c_master_dev_handle_t device, const uint8_t *out, size_t size,
                              int timeout_ms)
{
    clock_out(device, 1 + size);
    if (device->address == stranger.address) {
        violation("a write to someone else's chip");
    }
    if (!is_acknowledged(device->address, timeout_ms)) {
        return ESP_ERR_INVALID_STATE;
    }
    chip->begin(out[0]);
    chip->write(out + 1, size - 1);
    note_powered_parts();
    return ESP_OK;
}

esp_err_t i2c_master_transmit_receive(i2c_master_dev_handle_t device, const uint8_t *out,
                                      size_t out_size, uint8_t *in, size_t in_size, int timeout_ms)
{
    if (in_size > 128) {
        violation("a read of more bytes than Arduino's Wire holds");
    }
    clock_out(device, 2 + out_size);
    if (device->address == stranger.address) {
        for (size_t i = 0; i < in_size; i++) {
            in[i] = stranger.registers[(out[0] + i) % stranger.count];
        }
        clock_out(device, in_size);
        return ESP_OK;
    }
    if (!is_acknowledged(device->address, timeout_ms)) {
        return ESP_ERR_INVALID_STATE;
    }
    const bool is_cut = out[0] == chip->fifo_register && will_cut;
    const bool is_glitch = out[0] == chip->fifo_register && will_glitch && !is_cut;
    const size_t driven = is_cut ? in_size / 2 + 1 : is_glitch ? in_size - 3 : in_size;

    memset(in, 0xFF, in_size); /* the pull-ups */
    chip->begin(out[0]);
    for (size_t i = 0; i < driven; i++) {
        in[i] = chip->read();
    }
    if (is_glitch) {
        chip->power_on(chip_variant);
    }
    will_cut &= !is_cut;
    will_glitch &= !is_glitch;
    clock_out(device, in_size);
    return is_cut ? ESP_ERR_INVALID_STATE : ESP_OK;
}
