/* FreeRTOS's tasks and queues, as coroutines. Code takes no time unless it says so. */
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "esp_timer.h"
#include "freertos/queue.h"
#include "freertos/task.h"
#include "simulator.h"

#define HOST_STACK_BYTES (128 * 1024)
#define MOST_TASKS 8
#define WATCHDOG_US 5000000

struct task {
    ucontext_t context;
    void (*function)(void *);
    const char *name; /* NULL while the place is free */
    StaticTask_t *state;
    unsigned priority, stack_bytes;
    int core;
    int64_t wake_us, busy_us;
    int64_t turn; /* of tasks of one priority, the lowest runs */
    uint32_t notifications;
    bool awaits_notification;
    long wakes; /* from a wait for a queue or a notification */
};

int64_t now_us;
bool runs_arduino;
static struct task tasks[MOST_TASKS], *current;
static char stacks[MOST_TASKS][HOST_STACK_BYTES];
static int task_count;
static ucontext_t scheduler;
static int64_t idle_us, turns;

static bool is_ready(const struct task *task)
{
    return task->name && task->wake_us <= now_us;
}

static struct task *most_urgent(void)
{
    struct task *best = NULL;
    for (struct task *task = tasks; task < tasks + task_count; task++) {
        if (is_ready(task) && (!best || task->priority > best->priority ||
                               (task->priority == best->priority && task->turn < best->turn))) {
            best = task;
        }
    }
    return best;
}

static void pass_time(struct task *busy, int64_t latest_us)
{
    int64_t until = NEVER;
    for (struct task *task = tasks; task < tasks + task_count; task++) {
        if (task->name && task->wake_us > now_us && task->wake_us < until) {
            until = task->wake_us;
        }
    }
    if (!busy) {
        idle_until(until);
    }
    until = latest_us < until ? latest_us : until;
    if (busy) {
        const int64_t tick_us = portTICK_PERIOD_MS * 1000;
        const int64_t next_tick_us = now_us - now_us % tick_us + tick_us;
        until = next_tick_us < until ? next_tick_us : until;
        until = now_us + busy->busy_us < until ? now_us + busy->busy_us : until;
        busy->busy_us -= until - now_us;
        busy->turn = until == next_tick_us ? ++turns : busy->turn;
    }
    now_us = until;
    if (!busy || busy->priority == tskIDLE_PRIORITY || runs_arduino) {
        idle_us = now_us;
    } else if (now_us - idle_us > WATCHDOG_US) {
        violation("the watchdog tripped in task %s", busy->name);
    }
}

/* Lets time pass until some task has code to run. */
static struct task *next_task(void)
{
    for (;;) {
        take_due_steps();
        const int64_t pins_us = take_interrupts(), console_us = take_console_interrupts();
        const int64_t look_us = pins_us < console_us ? pins_us : console_us;
        struct task *task = most_urgent();
        if (task) {
            wake_up(ESP_SLEEP_WAKEUP_TIMER);
        }
        if (task && task->busy_us == 0) {
            return task;
        }
        const int64_t step_us = next_step_us() > now_us ? next_step_us() : now_us;
        pass_time(task, step_us < look_us ? step_us : look_us);
    }
}

static void yield(void)
{
    struct task *previous = current;
    current = next_task();
    if (current != previous) {
        swapcontext(previous ? &previous->context : &scheduler, &current->context);
    }
}

void run_tasks(void)
{
    yield();
}

void compute_for(int64_t microseconds)
{
    current->busy_us = microseconds;
    yield();
}

void end_turn(void)
{
    current->turn = ++turns;
    yield();
}

void wait_for(int64_t microseconds)
{
    current->wake_us = microseconds == NEVER ? NEVER : now_us + microseconds;
    yield();
}

static void enter_task(void)
{
    current->function(NULL);
    if (strcmp(current->name, "main") != 0) {
        violation("task %s returned", current->name);
    }
    wait_for(NEVER);
}

struct task *start_task(void (*function)(void *), const char *name, unsigned priority)
{
    struct task *task = tasks;
    while (task->name) {
        if (++task == tasks + MOST_TASKS) {
            violation("too many tasks for %s", name);
        }
    }
    task_count += task == tasks + task_count;
    *task = (struct task){.function = function, .name = name, .priority = priority};
    getcontext(&task->context);
    task->context.uc_stack.ss_sp = stacks[task - tasks];
    task->context.uc_stack.ss_size = HOST_STACK_BYTES;
    makecontext(&task->context, enter_task, 0);
    return task;
}

void note_tasks(void)
{
    for (const struct task *task = tasks; task < tasks + task_count; task++) {
        if (task->name && task->state) {
            note("task %s priority=%u core=%d stack=%u wakes=%ld", task->name, task->priority,
                 task->core, task->stack_bytes, task->wakes);
        }
    }
}

void uses_heap(const char *function)
{
    if (strcmp(current->name, "main") != 0 && !runs_arduino) {
        violation("%s takes from the heap after start-up", function);
    }
}

bool kernel_step(const step_t *step)
{
    /* Everything stands still, as it does while the flash is erased. */
    if (is_step(step, "stall_ms")) {
        now_us += (int64_t)(step->number * 1000);
        idle_us = now_us;
        return true;
    }
    return false;
}

int64_t esp_timer_get_time(void)
{
    return now_us;
}

TaskHandle_t xTaskCreateStaticPinnedToCore(void (*function)(void *), const char *name,
                                           uint32_t stack_bytes, void *argument,
                                           UBaseType_t priority, StackType_t *stack,
                                           StaticTask_t *state, BaseType_t core)
{
    if (state->user) {
        violation("the memory of task %s is used again while the kernel has it", name);
    }
    struct task *task = state->user = start_task(function, name, priority);
    task->state = state;
    task->stack_bytes = stack_bytes;
    task->core = core == tskNO_AFFINITY ? -1 : core;
    yield();
    return task;
}

/* A task that deletes itself is freed later, by the idle task. Here it never is. */
void vTaskDelete(TaskHandle_t task)
{
    if (!task || task == current) {
        wait_for(NEVER);
    }
    if (!task->name || is_ready(task)) {
        violation("a task is deleted twice, or while it may be running on another core");
    }
    if (task->state) {
        task->state->user = NULL;
    }
    task->name = NULL;
}

/* A delay ends on a tick, so it may be almost one tick shorter than it seems. */
void vTaskDelay(TickType_t ticks)
{
    const int64_t tick_us = portTICK_PERIOD_MS * 1000;
    wait_for(ticks == portMAX_DELAY ? NEVER : ticks * tick_us - now_us % tick_us);
}

TickType_t xTaskGetTickCount(void)
{
    return (TickType_t)(now_us / (portTICK_PERIOD_MS * 1000));
}

TaskHandle_t xTaskGetCurrentTaskHandle(void)
{
    return current;
}

void vTaskPrioritySet(TaskHandle_t task, UBaseType_t priority)
{
    (task ? task : current)->priority = priority;
    yield();
}

UBaseType_t uxTaskPriorityGet(TaskHandle_t task)
{
    return (task ? task : current)->priority;
}

eTaskState eTaskGetState(TaskHandle_t task)
{
    return task == current ? eRunning : is_ready(task) ? eReady : eBlocked;
}

void vTaskNotifyGiveFromISR(TaskHandle_t task, BaseType_t *must_switch)
{
    if (!task->name) {
        violation("a task is notified after its deletion");
    }
    task->notifications++;
    if (task->awaits_notification) {
        task->wake_us = now_us;
    }
    if (must_switch) {
        *must_switch = task->awaits_notification;
    }
}

BaseType_t xTaskNotifyGive(TaskHandle_t task)
{
    BaseType_t must_switch;

    vTaskNotifyGiveFromISR(task, &must_switch);
    if (must_switch) {
        yield();
    }
    return pdTRUE;
}

uint32_t ulTaskNotifyTake(BaseType_t clears, TickType_t ticks)
{
    if (current->notifications == 0 && ticks != 0) {
        current->awaits_notification = true;
        vTaskDelay(ticks);
        current->awaits_notification = false;
        current->wakes++;
    }
    const uint32_t count = current->notifications;
    current->notifications = clears || count == 0 ? 0 : count - 1;
    return count;
}

/* A host's stack says nothing of a chip's. */
UBaseType_t uxTaskGetStackHighWaterMark(TaskHandle_t task)
{
    return task->stack_bytes;
}

QueueHandle_t xQueueCreateStatic(UBaseType_t length, UBaseType_t item_size, uint8_t *storage,
                                 StaticQueue_t *state)
{
    *state = (StaticQueue_t){.storage = storage, .length = length, .item_size = item_size};
    return state;
}

BaseType_t xQueueSend(QueueHandle_t queue, const void *item, TickType_t ticks)
{
    if (ticks != 0) {
        violation("task %s would wait for room in a queue", current->name);
    }
    if (queue->count == queue->length) {
        return 0;
    }
    const UBaseType_t place = (queue->first + queue->count++) % queue->length;
    memcpy(queue->storage + place * queue->item_size, item, queue->item_size);
    if (queue->receiver) {
        queue->receiver->wake_us = now_us;
        yield();
    }
    return pdTRUE;
}

BaseType_t xQueueReceive(QueueHandle_t queue, void *item, TickType_t ticks)
{
    if (queue->count == 0 && ticks != 0) {
        queue->receiver = current;
        vTaskDelay(ticks);
        queue->receiver = NULL;
        current->wakes++;
    }
    if (queue->count == 0) {
        return 0;
    }
    memcpy(item, queue->storage + queue->first * queue->item_size, queue->item_size);
    queue->first = (queue->first + 1) % queue->length;
    queue->count--;
    return pdTRUE;
}

UBaseType_t uxQueueMessagesWaiting(QueueHandle_t queue)
{
    return queue->count;
}

BaseType_t xQueueReset(QueueHandle_t queue)
{
    queue->count = 0;
    return pdTRUE;
}

void vQueueDelete(QueueHandle_t queue)
{
    if (queue->receiver) {
        violation("a queue is deleted while a task waits for it");
    }
    queue->storage = NULL;
}
