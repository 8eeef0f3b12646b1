/* Sends a console line to the Crazyflie, through the deck's ESP32. Whatever the ESP32 sends back is dropped. */
#include <string.h>

#include "pmsis.h"

#include "deck.h"

static const pi_gpio_e REQUEST_PIN = 3, READY_PIN = 18;
enum { SPI_HZ = 10000000, PATIENCE_US = 2000 };
enum { HEAD = 4, MAX_PACKET = 1024, TO_STM32 = 1, FROM_GAP8 = 4 << 3, LAST_PACKET = 1 << 6, CONSOLE = 2 };

static struct pi_device spi, gpio;
static uint8_t sent[MAX_PACKET] __attribute__((aligned(4))), received[MAX_PACKET] __attribute__((aligned(4)));

int esp_open(void) {
    static struct pi_gpio_conf pins;
    static struct pi_spi_conf bus;
    pi_gpio_conf_init(&pins);
    pi_open_from_conf(&gpio, &pins);
    if (pi_gpio_open(&gpio)) return -1;
    pi_gpio_pin_configure(&gpio, REQUEST_PIN, PI_GPIO_OUTPUT);
    pi_gpio_pin_configure(&gpio, READY_PIN, PI_GPIO_INPUT);
    pi_gpio_pin_write(&gpio, REQUEST_PIN, 0);
    pi_pad_set_function(PI_PAD_15_B1_RF_PACTRL3, PI_PAD_15_B1_GPIO_A3_FUNC1);
    pi_pad_set_function(PI_PAD_32_A13_TIMER0_CH1, PI_PAD_32_A13_GPIO_A18_FUNC1);

    pi_spi_conf_init(&bus);
    bus.itf = 1;
    bus.cs = 0;
    bus.polarity = 0;
    bus.phase = 0;
    bus.wordsize = PI_SPI_WORDSIZE_8;
    bus.big_endian = 1;
    bus.max_baudrate = SPI_HZ;
    pi_open_from_conf(&spi, &bus);
    return pi_spi_open(&spi);
}

/* The ESP32 lowers "ready" after each transfer. Ours are a frame apart, so a high level is always a new edge. */
static int becomes_ready(void) {
    const uint32_t from_us = pi_time_get_us();
    uint32_t ready = 0;
    do pi_gpio_pin_read(&gpio, READY_PIN, &ready);
    while (!ready && pi_time_get_us() - from_us < PATIENCE_US);
    return (int)ready;
}

/* A busy ESP32 costs this line, never a frame. The request then stays up, and is answered by the next line. */
void esp_print(const char *text, int length) {
    pi_gpio_pin_write(&gpio, REQUEST_PIN, 1);
    if (!becomes_ready()) return;
    const int ours = 2 + length + 1;
    sent[0] = (uint8_t)ours;
    sent[1] = 0;
    sent[2] = TO_STM32 | FROM_GAP8 | LAST_PACKET;
    sent[3] = CONSOLE;
    memcpy(sent + HEAD, text, length + 1);
    pi_spi_transfer(&spi, sent, received, 8 * HEAD, PI_SPI_LINES_SINGLE | PI_SPI_CS_KEEP);
    pi_gpio_pin_write(&gpio, REQUEST_PIN, 0);
    const int longer = within(received[0] | received[1] << 8, ours, MAX_PACKET - 2);
    const int rest = (longer + 2 - HEAD + 3) / 4 * 4;
    pi_spi_transfer(&spi, sent + HEAD, received + HEAD, 8 * rest, PI_SPI_LINES_SINGLE | PI_SPI_CS_AUTO);
}
