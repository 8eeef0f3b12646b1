/* Camera to cluster to console, for ever. */
#include <string.h>

#include "pmsis.h"

#include "bsp/bsp.h"
#include "deck.h"

enum { MILLIVOLTS = 1200, CONTROLLER_HZ = 100000000, SECOND_US = 1000000 };
enum { HEAP_BYTES = BUFFERS_BYTES + sizeof(Estimator) };

static const char BUILD[] = BUILD_MARK BUILD_HASH; /* `ringnavd deck flash` looks for this in the image */
static const char *volatile build = BUILD;         /* so that no optimiser keeps only its end */

/* There is no random source but the sensor's noise. */
static uint32_t boot_number(const uint8_t *frame) {
    uint32_t hash = 0;
    for (int i = 0; i < FRAME_WIDTH * FRAME_HEIGHT; i++) hash = (hash + frame[i]) * 0x9E3779B1;
    return hash >> 24;
}

static void estimate_for_ever(Estimator *estimator, Announcement *about) {
    int64_t t_us, counted_from_us;
    Lines lines = {.boot = boot_number(camera_next(&counted_from_us))};
    uint32_t frames = 0, slowest_us = 0;
    char text[MAX_LINE];
    for (;;) {
        const uint8_t *frame = camera_next(&t_us);
        watchdog_await("cluster");
        const uint32_t started_us = pi_time_get_us();
        cluster_update(estimator, frame, t_us);
        const uint32_t work_us = pi_time_get_us() - started_us;
        watchdog_await("camera");
        frames++;
        slowest_us = work_us > slowest_us ? work_us : slowest_us;
        if (t_us - counted_from_us >= 2 * SECOND_US) {
            about->rate_mhz = (uint32_t)(1000LL * SECOND_US * frames / (t_us - counted_from_us));
            about->work_us = slowest_us;
            frames = slowest_us = 0;
            counted_from_us = t_us;
        }
        const int length = next_line(&lines, &estimator->estimate, about, text);
        if (length) esp_print(text, length);
    }
}

static void start(void) {
    Announcement about = {.build = build + sizeof BUILD_MARK - 1, .fault = "none", .calibrated = CALIBRATED};
    about.l2_bytes = HEAP_BYTES + sizeof LENS + sizeof WEIGHTS + sizeof CURVES;
    about.l1_bytes = L1_BYTES;
    __pi_pmu_voltage_set(PI_PMU_DOMAIN_FC, MILLIVOLTS);
    pi_freq_set(PI_FREQ_DOMAIN_FC, CONTROLLER_HZ);
    if (esp_open()) pmsis_exit(-1);
    char text[MAX_LINE];
    esp_print(text, announcement_line(&(Lines){0}, &about, text));
    if (watchdog_open(&about)) pmsis_exit(-1);

    Estimator *estimator = pmsis_l2_malloc(sizeof *estimator);
    uint8_t *frames = pmsis_l2_malloc(BUFFERS_BYTES);
    if (!estimator || !frames) watchdog_fail("memory");
    memset(estimator, 0, sizeof *estimator);
    watchdog_await("cluster");
    if (cluster_open()) watchdog_fail("cluster");
    watchdog_await("camera");
    if (camera_open(frames)) watchdog_fail("camera");
    estimate_for_ever(estimator, &about);
}

int main(void) {
    pi_bsp_init();
    return pmsis_kickoff((void *)start);
}
