/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#include "freertos/FreeRTOS.h"

typedef struct task *TaskHandle_t;
typedef struct {
    struct task *user; /* until the kernel is done with it */
} StaticTask_t;
typedef enum {
    eRunning,
    eReady,
    eBlocked
} eTaskState;

#define tskIDLE_PRIORITY 0
#define tskNO_AFFINITY INT32_MAX

TaskHandle_t xTaskCreateStaticPinnedToCore(void (*function)(void *), const char *name,
                                           uint32_t stack_bytes, void *argument,
                                           UBaseType_t priority, StackType_t *stack,
                                           StaticTask_t *state, BaseType_t core);
void vTaskDelete(TaskHandle_t task);
void vTaskDelay(TickType_t ticks);
/* vTaskSuspend is left out on purpose: it can freeze a task that holds a lock. */
void vTaskPrioritySet(TaskHandle_t task, UBaseType_t priority);
UBaseType_t uxTaskPriorityGet(TaskHandle_t task);
TaskHandle_t xTaskGetCurrentTaskHandle(void);
TickType_t xTaskGetTickCount(void);
BaseType_t xTaskNotifyGive(TaskHandle_t task);
void vTaskNotifyGiveFromISR(TaskHandle_t task, BaseType_t *must_switch);
uint32_t ulTaskNotifyTake(BaseType_t clears, TickType_t ticks);
eTaskState eTaskGetState(TaskHandle_t task);
UBaseType_t uxTaskGetStackHighWaterMark(TaskHandle_t task);
