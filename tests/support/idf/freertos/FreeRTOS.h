/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int BaseType_t;
typedef unsigned UBaseType_t;
typedef uint32_t TickType_t;
typedef uint8_t StackType_t;

extern const TickType_t portTICK_PERIOD_MS;

#define pdTRUE 1
#define pdMS_TO_TICKS(milliseconds) ((milliseconds) / portTICK_PERIOD_MS)
#define portMAX_DELAY UINT32_MAX
#define portNUM_PROCESSORS 1
#define portYIELD_FROM_ISR(must_switch) (void)(must_switch)
