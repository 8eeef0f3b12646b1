/* The AI-deck's parts, as main.c uses them. Each `open` returns 0 on success. */
#pragma once

#include "estimator.h"
#include "lines.h"
#include "tables.h"

/* The second buffer starts where the first one's frame ends. The sensor writes the spare rows after that frame last,
 * and the core has read the second buffer's frame long before then.
 */
enum { SENSOR_BYTES = FRAME_WIDTH * SENSOR_ROWS, SECOND_BUFFER = FRAME_WIDTH * (FIRST_ROW + FRAME_HEIGHT) };
enum { BUFFERS_BYTES = SECOND_BUFFER + SENSOR_BYTES, FIRST_STACK_BYTES = 2560, STACK_BYTES = 1024 };
enum { L1_BYTES = sizeof(Workspace) + FIRST_STACK_BYTES + (CORES - 1) * STACK_BYTES };

int esp_open(void);
void esp_print(const char *text, int length);

/* The SDK's driver waits for ever on a sensor that is silent, so neither call may return. */
int camera_open(uint8_t *buffers);
/* Hands the previous frame back, and waits for the next. */
const uint8_t *camera_next(int64_t *t_us);

/* From then on, a part that keeps the main task waiting is announced as the fault, for ever. */
int watchdog_open(const Announcement *about);
void watchdog_await(const char *part);
/* Neither it nor anything after it prints a heading. */
void watchdog_fail(const char *part) __attribute__((noreturn));

int cluster_open(void);
void cluster_update(Estimator *estimator, const uint8_t *frame, int64_t t_us);
