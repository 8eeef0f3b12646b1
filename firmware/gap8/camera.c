/* The Himax sensor, always running, into two buffers by turns. Stopping it for each frame can freeze its exposure.
 * It is set up exactly as Bitcraze's Wi-Fi streamer sets it up, so that a lens found with that holds here.
 */
#include "pmsis.h"

#include "bsp/camera/himax.h"
#include "deck.h"

enum { ORIENTATION = 0x0101, UPRIGHT = 3 };
enum { SETTLE_US = 1000000, AT_ONCE_US = 300, REST_US = 50000 };

static struct pi_device camera;
static pi_task_t captures[2];
static uint8_t *frames;
static int filling; /* the buffer that will be full next */
static int64_t clock_us;

static void queue(int buffer) {
    pi_camera_capture_async(&camera, frames + buffer * SECOND_BUFFER, SENSOR_BYTES, pi_task_block(captures + buffer));
}

/* Returns how long it waited. */
static uint32_t wait_for_frame(void) {
    const uint32_t from_us = pi_time_get_us();
    pi_task_wait_on(captures + filling);
    const uint32_t now_us = pi_time_get_us();
    clock_us += now_us - (uint32_t)clock_us; /* the chip's count wraps after 71 minutes */
    filling = !filling;
    return now_us - from_us;
}

/* The first frame is not sound, and is passed over. */
static void start_capture(void) {
    pi_time_wait_us(REST_US); /* a capture that is queued straight after a stop may never complete */
    filling = 0;
    queue(0);
    queue(1);
    pi_camera_control(&camera, PI_CAMERA_CMD_START, 0);
    wait_for_frame();
}

static void set_register(uint32_t address, uint8_t value) { pi_camera_reg_set(&camera, address, &value); }

static uint8_t get_register(uint32_t address) {
    uint8_t value = 0;
    pi_camera_reg_get(&camera, address, &value);
    return value;
}

int camera_open(uint8_t *buffers) {
    static struct pi_himax_conf conf;
    frames = buffers;
    pi_himax_conf_init(&conf);
    conf.format = PI_CAMERA_QVGA;
    pi_open_from_conf(&camera, &conf);
    if (pi_camera_open(&camera)) return -1;
    pi_camera_control(&camera, PI_CAMERA_CMD_START, 0); /* it takes settings only while it runs */
    set_register(ORIENTATION, UPRIGHT);
    pi_time_wait_us(SETTLE_US);
    const int failed = get_register(ORIENTATION) != UPRIGHT;
    pi_camera_control(&camera, PI_CAMERA_CMD_STOP, 0);
    if (failed) return -1;
    pi_time_wait_us(REST_US);
    pi_camera_control(&camera, PI_CAMERA_CMD_AEG_INIT, 0);
    start_capture();
    return 0;
}

const uint8_t *camera_next(int64_t *t_us) {
    queue(!filling);
    /* A frame that was waiting has no known time, and the sensor had nowhere to write, so later ones would tear. */
    while (wait_for_frame() < AT_ONCE_US) {
        wait_for_frame();
        pi_camera_control(&camera, PI_CAMERA_CMD_STOP, 0);
        start_capture();
        queue(!filling);
    }
    *t_us = clock_us;
    return frames + !filling * SECOND_BUFFER + FIRST_ROW * FRAME_WIDTH;
}
