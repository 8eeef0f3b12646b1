/* A task that outranks the main one, and speaks for it when it has failed or hangs in one of the SDK's drivers. */
#include "pmsis.h"

#include "deck.h"

enum { CHECK_US = 1000000, PATIENCE_CHECKS = 3 }; /* the camera takes 1.4 s to start */

static Announcement about;
static const char *volatile awaited, *volatile fault;
static volatile uint32_t idle_checks;

static void watch(void *unused) {
    const Lines lines = {0};
    char text[MAX_LINE];
    (void)unused;
    for (;;) {
        pi_time_wait_us(CHECK_US);
        if (!fault && ++idle_checks >= PATIENCE_CHECKS) fault = awaited;
        about.fault = fault;
        if (about.fault) esp_print(text, announcement_line(&lines, &about, text));
    }
}

int watchdog_open(const Announcement *announcement) {
    about = *announcement;
    return xTaskCreate(watch, "watchdog", 4 * configMINIMAL_STACK_SIZE, NULL, tskIDLE_PRIORITY + 2, NULL) != pdPASS;
}

/* A main task that comes back too late stops here, so that two tasks never share the link to the ESP32. */
void watchdog_await(const char *part) {
    idle_checks = 0;
    awaited = part;
    if (fault) watchdog_fail(fault);
}

void watchdog_fail(const char *part) {
    fault = part;
    for (;;) pi_time_wait_us(CHECK_US);
}
