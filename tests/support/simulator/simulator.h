/* A board in software: generated firmware runs on it unchanged, in simulated time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "esp_sleep.h"

#define NEVER INT64_MAX

/* kernel.c: one core, with FreeRTOS's priorities and time slices, and ESP-IDF's task watchdog. */
extern int64_t now_us;
extern bool runs_arduino; /* which does not watch the idle task, and takes heap at any time */
void run_tasks(void);
void compute_for(int64_t microseconds); /* tasks of higher priority may run meanwhile */
void wait_for(int64_t microseconds);    /* any task may */
void end_turn(void);                    /* another of the same priority may */
struct task *start_task(void (*function)(void *), const char *name, unsigned priority);
void uses_heap(const char *function); /* a violation, except in the application's own task */
void note_tasks(void);

/* ledger.c: what the program holds. The step `audit` notes that, and the tasks. */
void acquire(const char *resource);
void release(const char *resource);

/* script.c: what happens to the board, and when. */
int64_t next_step_us(void);
void take_due_steps(void);
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void violation(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));
void *read_file(const char *path, size_t *size);

/* Each part takes the script's steps that are meant for it, and returns false for the rest. */
typedef struct {
    const char *name;
    const char *text; /* the rest of the line */
    double number;    /* and its first number */
} step_t;
bool is_step(const step_t *step, const char *name);
bool kernel_step(const step_t *step);
bool ledger_step(const step_t *step);
bool order_step(const step_t *step);
bool console_step(const step_t *step);
bool pins_step(const step_t *step);
bool bus_step(const step_t *step);
bool network_step(const step_t *step);
bool camera_step(const step_t *step);
bool sleep_step(const step_t *step);
bool probe_step(const step_t *step);

const char *next_order(void); /* waits for one */
/* sleep.c: light sleep, which begins when the kernel is idle, and ends at a task or a pin. */
#define WAKING_US 1000 /* to leave it and to enter it again, which counts as time awake */
bool is_asleep(void);
void idle_until(int64_t time_us);
bool wake_up(esp_sleep_source_t source); /* returns whether the chip is awake */
void work_for(int64_t microseconds); /* waits for a driver, which keeps the chip awake */

/* pins.c */
bool pin_is_driven(int pin, int level);
void pin_is_needed_in_sleep(int pin);
void pins_sleep(void);
int64_t take_interrupts(void); /* returns when to call it again, at the latest */

/* console.c */
bool has_usb_host(void);
void console_sleeps(void);
void console_wakes(void);
int64_t take_console_interrupts(void); /* returns when to call it again */

/* bus.c: a sensor on I2C. A transfer is `begin`, then bytes one way. */
typedef struct {
    uint8_t fifo_register;
    void (*power_on)(int variant);
    void (*begin)(uint8_t first_register);
    uint8_t (*read)(void);
    void (*write)(const uint8_t *bytes, size_t size);
    bool (*interrupt)(void);    /* the level of INT1 now; low while it is not driven */
    unsigned (*powered)(void); /* ACCEL_ON and GYRO_ON */
} chip_t;
enum { ACCEL_ON = 1, GYRO_ON = 2 };
extern const chip_t bmi270, mpu6050, lsm6ds3, lsm6dso, qmi8658, icm42670;

int64_t sensor_us(void); /* the sensor's own clock, which may run fast or slow */
/* Moves a time on that clock to the next reading, and returns false if that is yet to come. */
bool next_reading(int64_t *time_us, double hertz);
/* Each part's rate, or 0 if it is off; and the bandwidth of the optional filter, or 0. */
void note_settings(double accel_hz, double gyro_hz, double low_pass_hz);
/* What an axis (accel x, y, z in g; gyro x, y, z in dps) reads at a time on that clock. */
int16_t measure(int64_t time_us, int axis, double full_scale);
/* A detector of motion, which starts when it is zeroed. Each call shows it a reading, and returns
 * whether an axis is more than `threshold_g` from the reference. That then moves `follows` of the
 * way to the reading: 1 compares with the last, 0 with the first, and between is a high-pass filter. */
typedef struct {
    bool has_reference;
    double reference[3];
} detector_t;
bool detects(detector_t *detector, int64_t time_us, double threshold_g, double follows);
/* The GPIO that the sensor's INT1 is wired to, as a bit, and its level. */
uint64_t sensor_pin_mask(void);
int sensor_level(void);
/* How many bytes of the newest frame the FIFO's count leaves out just now. */
unsigned uncounted_bytes(unsigned frame_bytes);
