/* Runs app_main under a script whose lines are "MILLISECONDS STEP [ARGUMENTS]", in order of time.
 * The console goes to stdout, among notes of the form "sim MILLISECONDS ...". */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "simulator.h"

void app_main(void);

static char *next_line;
static int64_t due_us;

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("sim %lld ", (long long)(now_us / 1000));
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

static void __attribute__((noreturn)) leave(int status)
{
    fflush(NULL);
    _Exit(status);
}

void violation(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "violation at %lld us: ", (long long)now_us);
    vfprintf(stderr, format, arguments);
    leave(3);
}

void *read_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    if (!file) {
        violation("cannot read %s", path);
    }
    fseek(file, 0, SEEK_END);
    *size = (size_t)ftell(file);
    rewind(file);
    char *content = calloc(*size + 1, 1);
    *size = fread(content, 1, *size, file);
    fclose(file);
    return content;
}

bool is_step(const step_t *step, const char *name)
{
    return strcmp(step->name, name) == 0;
}

static void read_time(void)
{
    due_us = *next_line ? (int64_t)(strtod(next_line, &next_line) * 1000) : NEVER;
}

int64_t next_step_us(void)
{
    return due_us;
}

void take_due_steps(void)
{
    while (due_us <= now_us) {
        char *text = strsep(&next_line, "\n") + 1;
        step_t step = {.name = strsep(&text, " ")};
        step.text = text ? text : "";
        step.number = atof(step.text);
        if (is_step(&step, "end")) {
            leave(0);
        }
        if (!kernel_step(&step) && !console_step(&step) && !pins_step(&step) && !bus_step(&step) &&
            !network_step(&step) && !camera_step(&step) && !ledger_step(&step) &&
            !order_step(&step) && !sleep_step(&step) && !probe_step(&step)) {
            violation("the script has an unknown step, %s", step.name);
        }
        read_time();
    }
}

static void run_main(void *unused)
{
    app_main();
}

int main(int count, char **arguments)
{
    size_t size;
    next_line = read_file(arguments[1], &size);
    read_time();
    start_task(run_main, "main", 1);
    run_tasks();
}
