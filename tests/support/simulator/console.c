/* The console: a UART, at first at 115200 baud, and USB Serial/JTAG, whose drivers drop what they cannot hold.
 */
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver/uart.h"
#include "driver/uart_select.h"
#include "driver/uart_vfs.h"
#include "driver/usb_serial_jtag.h"
#include "driver/usb_serial_jtag_select.h"
#include "driver/usb_serial_jtag_vfs.h"
#include "esp_log.h"
#include "simulator.h"

static int64_t uart_byte_us = 87;

static struct port {
    size_t capacity;    /* 0 until its driver is installed */
    char wire[1 << 22]; /* all that the host has sent */
    size_t sent, arrived;
    int64_t arrived_us;
    char buffer[1 << 14];
    size_t count;
    bool serves_stdio;
    bool has_news; /* bytes that its interrupt has yet to tell of */
} uart, usb, *plugged = &uart;

static void (*on_uart)(uart_port_t, uart_select_notif_t, BaseType_t *);
static void (*on_usb)(usj_select_notif_t, BaseType_t *);

static int64_t output_bytes = 128; /* the UART's own FIFO */
static int64_t output_done_us;
static bool is_live;

static bool is_deaf; /* in light sleep */

static int64_t byte_us_of(const struct port *port)
{
    return port == &uart ? uart_byte_us : 1;
}

static void receive(struct port *port)
{
    const int64_t byte_us = byte_us_of(port);
    for (; port->arrived < port->sent && port->arrived_us + byte_us <= now_us; port->arrived++) {
        port->arrived_us += byte_us;
        if (port->count < port->capacity && !is_deaf) {
            port->buffer[port->count++] = port->wire[port->arrived];
            port->has_news = true;
        }
    }
    if (port->arrived == port->sent) {
        port->arrived = port->sent = 0;
        port->arrived_us = now_us;
    }
}

/* A driver tells of what it has received when the wire falls silent. */
int64_t take_console_interrupts(void)
{
    BaseType_t must_switch;

    if (plugged == &uart ? !on_uart : !on_usb) {
        return NEVER;
    }
    receive(plugged);
    if (plugged->sent > 0) {
        return plugged->arrived_us + (int64_t)(plugged->sent - plugged->arrived) * byte_us_of(plugged);
    }
    if (plugged->has_news && !is_deaf) {
        plugged->has_news = false;
        if (plugged == &uart) {
            on_uart(0, UART_SELECT_READ_NOTIF, &must_switch);
        } else {
            on_usb(USJ_SELECT_READ_NOTIF, &must_switch);
        }
    }
    return NEVER;
}

static void send(const char *bytes, size_t size)
{
    receive(plugged);
    memcpy(plugged->wire + plugged->sent, bytes, size);
    plugged->sent += size;
    if (plugged == &uart) {
        wake_up(ESP_SLEEP_WAKEUP_UART);
    }
}

/* Waiting a millisecond here also keeps simulated time to about ten times the real pace. */
static void send_stdin(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char bytes[256];
    if (poll(&input, 1, 1) > 0) {
        const ssize_t count = read(STDIN_FILENO, bytes, sizeof bytes);
        if (count <= 0) {
            _Exit(0);
        }
        send(bytes, (size_t)count);
    }
}

static int take(struct port *port, void *bytes, size_t size, uint32_t ticks)
{
    if (port->capacity == 0 || ticks != 0) {
        violation("a console read with no driver, or one that may wait");
    }
    if (is_live && port == plugged) {
        send_stdin();
    }
    receive(port);
    size = size < port->count ? size : port->count;
    memcpy(bytes, port->buffer, size);
    memmove(port->buffer, port->buffer + size, port->count -= size);
    return (int)size;
}

static esp_err_t install(struct port *port, size_t input_size, size_t output_size)
{
    uses_heap("installing a console driver");
    if (port->capacity || input_size <= 128) {
        violation("a second console driver, or too small a buffer");
    }
    acquire("console driver");
    port->capacity = input_size;
    output_bytes = (int64_t)output_size;
    return ESP_OK;
}

static esp_err_t uninstall(struct port *port)
{
    if (port->serves_stdio) {
        violation("a console driver is deleted while stdio uses it");
    }
    if (port == &uart && output_done_us > now_us) {
        violation("the UART's driver is deleted with output still in it");
    }
    release("console driver");
    port->capacity = port->count = 0;
    return ESP_OK;
}

bool has_usb_host(void)
{
    return plugged == &usb;
}

void console_sleeps(void)
{
    if (has_usb_host()) {
        violation("the chip sleeps, and the USB host loses it");
    }
    if (output_done_us > now_us) {
        note("output is cut by sleep");
    }
    receive(&uart);
    is_deaf = true;
}

void console_wakes(void)
{
    receive(&uart);
    is_deaf = false;
}

bool console_step(const step_t *step)
{
    if (is_step(step, "type")) {
        send(step->text, strlen(step->text));
        send("\n", 1);
    } else if (is_step(step, "send")) {
        size_t size;
        char *content = read_file(step->text, &size);
        send(content, size);
        free(content);
    } else if (is_step(step, "usb")) {
        plugged = &usb;
    } else if (is_step(step, "no_usb")) {
        plugged = &uart;
    } else if (is_step(step, "application_has_uart")) { /* and lets it wake the chip */
        uart.capacity = 256;
        esp_sleep_enable_uart_wakeup(0);
    } else if (is_step(step, "baud")) {
        uart_byte_us = (int64_t)(1e7 / step->number + 0.5);
    } else if (is_step(step, "live")) {
        is_live = true;
        setvbuf(stdout, NULL, _IOLBF, 0);
    } else {
        return false;
    }
    return true;
}

/* The linker puts this in the place of puts. */
int __wrap_puts(const char *line)
{
    if (plugged != &usb || usb_serial_jtag_is_connected()) {
        printf("%s\r\n", line);
    }
    output_done_us = output_done_us > now_us ? output_done_us : now_us;
    output_done_us += (int64_t)(strlen(line) + 2) * uart_byte_us;
    const int64_t excess_us = output_done_us - now_us - output_bytes * uart_byte_us;
    if (excess_us > 0) {
        work_for(excess_us);
    }
    return 0;
}

void esp_log_line(char level, const char *tag, const char *format, ...)
{
    char line[256];
    va_list arguments;
    const int start = sprintf(line, "%c (%lld) %s: ", level, (long long)(now_us / 1000), tag);
    va_start(arguments, format);
    vsnprintf(line + start, sizeof line - (size_t)start, format, arguments);
    va_end(arguments);
    __wrap_puts(line);
}

const char *esp_err_to_name(esp_err_t error)
{
    return error == ESP_ERR_INVALID_STATE ? "ESP_ERR_INVALID_STATE" : "ESP_FAIL";
}

bool uart_is_driver_installed(uart_port_t port)
{
    return uart.capacity;
}

esp_err_t uart_driver_install(uart_port_t port, int rx_size, int tx_size, int queue_size,
                              QueueHandle_t *queue, int flags)
{
    return install(&uart, (size_t)rx_size, (size_t)tx_size);
}

int uart_read_bytes(uart_port_t port, void *bytes, uint32_t size, TickType_t ticks)
{
    return take(&uart, bytes, size, ticks);
}

esp_err_t uart_wait_tx_done(uart_port_t port, TickType_t ticks)
{
    const int64_t most_us = (int64_t)ticks * portTICK_PERIOD_MS * 1000;
    if (output_done_us > now_us) {
        work_for(output_done_us - now_us < most_us ? output_done_us - now_us : most_us);
    }
    return ESP_OK;
}

esp_err_t uart_wait_tx_idle_polling(uart_port_t port)
{
    if (output_done_us > now_us) {
        compute_for(output_done_us - now_us);
    }
    return ESP_OK;
}

esp_err_t uart_set_wakeup_threshold(uart_port_t port, int edges)
{
    return edges >= 3 ? ESP_OK : ESP_ERR_INVALID_ARG;
}

void uart_set_select_notif_callback(uart_port_t port,
                                    void (*callback)(uart_port_t, uart_select_notif_t, BaseType_t *))
{
    on_uart = uart.capacity ? callback : NULL;
}

esp_err_t uart_driver_delete(uart_port_t port)
{
    on_uart = NULL;
    return uninstall(&uart);
}

void uart_vfs_dev_use_driver(int port)
{
    uart.serves_stdio = true;
}

void uart_vfs_dev_use_nonblocking(int port)
{
    uart.serves_stdio = false;
}

bool usb_serial_jtag_is_driver_installed(void)
{
    return usb.capacity;
}

esp_err_t usb_serial_jtag_driver_install(usb_serial_jtag_driver_config_t *config)
{
    return install(&usb, config->rx_buffer_size, config->tx_buffer_size);
}

int usb_serial_jtag_read_bytes(void *bytes, uint32_t size, uint32_t ticks)
{
    return take(&usb, bytes, size, ticks);
}

esp_err_t usb_serial_jtag_wait_tx_done(uint32_t ticks)
{
    return ESP_OK;
}

void usb_serial_jtag_set_select_notif_callback(void (*callback)(usj_select_notif_t, BaseType_t *))
{
    on_usb = usb.capacity ? callback : NULL;
}

esp_err_t usb_serial_jtag_driver_uninstall(void)
{
    on_usb = NULL;
    return uninstall(&usb);
}

void usb_serial_jtag_vfs_use_driver(void)
{
    usb.serves_stdio = true;
}

void usb_serial_jtag_vfs_use_nonblocking(void)
{
    usb.serves_stdio = false;
}
