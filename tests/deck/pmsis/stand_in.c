/* Just enough of an AI-deck to run the whole firmware on the host: frames from standard input, the console to standard
 * output, a thread for each core, and a clock of its own. It asserts the rules that the real one would punish.
 * Link it without PIE, since the DMA's addresses have 32 bits. FAULT names a part that misbehaves.
 */
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bsp/bsp.h"
#include "bsp/camera/himax.h"

enum { FRAME_US = 16667, WORK_US = 9000, REQUEST = 3, READY = 18, CORES = 8, FAULTS_HEARD = 3 };

static uint64_t now_us = (1ULL << 32) - 2500000; /* so that the 32-bit count wraps while it runs */
static uint32_t millivolts = 1000;

static int faulty(const char *part) { return getenv("FAULT") && !strcmp(getenv("FAULT"), part); }

void pi_bsp_init(void) {}
int pmsis_kickoff(void *entry) { return ((void (*)(void))entry)(), 1; }
void pmsis_exit(int status) { exit(status); }
int __pi_pmu_voltage_set(pi_pmu_domain_e domain, uint32_t value) { return (void)domain, millivolts = value, 0; }
uint32_t pi_time_get_us(void) { return (uint32_t)++now_us; }
void pi_open_from_conf(struct pi_device *device, void *conf) { device->config = conf; }

int32_t pi_freq_set(pi_freq_domain_e domain, uint32_t hz) {
    assert(millivolts == 1200 && hz <= (domain == PI_FREQ_DOMAIN_CL ? 175000000 : 250000000));
    return 0;
}

/* The one other task outranks the main one: when its time comes, it runs until it waits again. */
static struct {
    void (*entry)(void *);
    sem_t go, done;
    uint64_t due_us;
} other;
static _Thread_local int is_other;

static void pass_time(uint64_t us) {
    now_us += us;
    assert(now_us < (1ULL << 32) + 20000000); /* it hangs, and says nothing */
    if (other.entry && now_us >= other.due_us) sem_post(&other.go), sem_wait(&other.done);
}

void pi_time_wait_us(int us) {
    if (is_other)
        other.due_us = now_us + us, sem_post(&other.done), sem_wait(&other.go);
    else
        pass_time(us);
}

static void *run_other(void *argument) { return is_other = 1, other.entry(argument), NULL; }

long xTaskCreate(void (*entry)(void *), const char *name, uint16_t stack_words, void *argument, unsigned priority,
                 void **handle) {
    pthread_t thread;
    assert(!other.entry && name && stack_words >= 256 && priority > 1 && !handle);
    other.entry = entry;
    sem_init(&other.go, 0, 0), sem_init(&other.done, 0, 0);
    pthread_create(&thread, NULL, run_other, argument);
    return sem_wait(&other.done), pdPASS;
}

/* Memory comes dirty. */
static uint64_t l2[400 * 128], l1[48 * 128];
static uint32_t l2_used, l1_used;

void *pmsis_l2_malloc(uint32_t size) {
    char *start = (char *)l2 + l2_used;
    l2_used += (size + 7) / 8 * 8;
    return l2_used > sizeof l2 || faulty("memory") ? NULL : memset(start, 0xA5, size);
}

void *pi_cl_l1_malloc(struct pi_device *device, uint32_t size) {
    assert(device->config && !l1_used && (l1_used = size) <= sizeof l1);
    return l1;
}

void pi_cluster_conf_init(struct pi_cluster_conf *conf) { conf->id = 0; }
int pi_cluster_open(struct pi_device *device) { return !device->config || faulty("cluster"); }

struct pi_cluster_task *pi_cluster_task(struct pi_cluster_task *task, void (*entry)(void *), void *argument) {
    return *task = (struct pi_cluster_task){entry, argument, 0, 0}, task;
}

int pi_cluster_send_task_to_cl(struct pi_device *device, struct pi_cluster_task *task) {
    static int tasks;
    assert(device->config && l1_used + task->stack_size + (CORES - 1) * task->slave_stack_size <= 48000);
    memset(l1, ++tasks * 37, l1_used);
    task->entry(task->arg);
    while (faulty("hung-cluster") && tasks == 10) pass_time(FRAME_US);
    pass_time(faulty("slow") && tasks == 10 ? 3 * FRAME_US : WORK_US);
    return 0;
}

static struct {
    void (*entry)(void *);
    void *argument;
} team;
static pthread_barrier_t gate;
static _Thread_local uint32_t core;

static void do_share(void) { pthread_barrier_wait(&gate), team.entry(team.argument), pthread_barrier_wait(&gate); }
static void *serve(void *number) {
    for (core = (uint32_t)(uintptr_t)number;;) do_share();
    return NULL;
}

uint32_t pi_core_id(void) { return core; }

void pi_cl_team_fork(int cores, void (*entry)(void *), void *argument) {
    assert(cores == CORES && core == 0);
    if (!team.entry) {
        pthread_t thread;
        pthread_barrier_init(&gate, NULL, CORES);
        for (uintptr_t number = 1; number < CORES; number++) pthread_create(&thread, NULL, serve, (void *)number);
    }
    team.entry = entry, team.argument = argument;
    do_share();
}

void pi_cl_dma_cmd_2d(uint32_t far, uint32_t near, uint32_t size, uint32_t stride, uint32_t length,
                      pi_cl_dma_dir_e direction, pi_cl_dma_cmd_t *command) {
    assert(near >= (uintptr_t)l1 && near + size <= (uintptr_t)l1 + l1_used &&
           (far < (uintptr_t)l1 || far >= (uintptr_t)l1 + sizeof l1));
    assert(size && size < 32768 && size % length == 0);
    void *outer = (void *)(uintptr_t)far, *inner = (void *)(uintptr_t)near;
    if (direction == PI_CL_DMA_DIR_EXT2LOC)
        *command = (pi_cl_dma_cmd_t){inner, outer, size, length, stride, length};
    else
        *command = (pi_cl_dma_cmd_t){outer, inner, size, stride, length, length};
}

void pi_cl_dma_cmd(uint32_t far, uint32_t near, uint32_t size, pi_cl_dma_dir_e direction, pi_cl_dma_cmd_t *command) {
    pi_cl_dma_cmd_2d(far, near, size, size, size, direction, command);
}

void pi_cl_dma_cmd_wait(pi_cl_dma_cmd_t *c) {
    for (uint32_t row = 0; row < c->size / c->length; row++)
        memcpy((char *)c->to + row * c->to_stride, (const char *)c->from + row * c->from_stride, c->length);
}

/* The sensor takes a frame from the input for each period while it runs. If it finds no buffer, all later ones tear. */
static struct {
    void *buffer;
    pi_task_t *task;
} captures[2];
static uint8_t registers[0x4000], lost[324 * 324];
static int running, queued, torn, stuck, frames_sent;
static uint64_t frame_due_us, stopped_us;

static void catch_up(void) {
    for (; running && frame_due_us <= now_us; frame_due_us += FRAME_US) {
        stuck |= faulty("unplugged-camera") && ++frames_sent > 20;
        if (stuck) continue;
        if (!fread(queued ? captures[0].buffer : lost, sizeof lost, 1, stdin)) exit(0);
        if (queued && torn) memset(captures[0].buffer, 0, sizeof lost);
        if (queued) captures[0].task->done = 1, captures[0] = captures[1], queued--;
        torn |= !queued;
    }
}

void pi_himax_conf_init(struct pi_himax_conf *conf) { conf->format = PI_CAMERA_VGA; }
int32_t pi_camera_open(struct pi_device *device) {
    while (faulty("silent-camera")) pi_time_wait_us(50); /* as the SDK's driver does */
    return ((struct pi_himax_conf *)device->config)->format != PI_CAMERA_QVGA;
}
pi_task_t *pi_task_block(pi_task_t *task) { return task->done = 0, task; }

int32_t pi_camera_control(struct pi_device *device, pi_camera_cmd_e command, void *argument) {
    assert(device->config && !argument);
    if (command != PI_CAMERA_CMD_START) stopped_us = now_us;
    running = command == PI_CAMERA_CMD_START, torn = 0, frame_due_us = now_us + FRAME_US;
    return 0;
}

int32_t pi_camera_reg_set(struct pi_device *device, uint32_t address, uint8_t *value) {
    if (device->config && running && !faulty("camera")) registers[address] = *value;
    return 0;
}

int32_t pi_camera_reg_get(struct pi_device *device, uint32_t address, uint8_t *value) {
    return *value = registers[address], !device->config;
}

void pi_camera_capture_async(struct pi_device *device, void *buffer, uint32_t size, pi_task_t *task) {
    catch_up();
    assert(device->config && size == sizeof lost && queued < 2);
    assert(registers[0x0101] == 3 && !registers[0x3010]); /* as in Bitcraze's streamer */
    stuck |= now_us - stopped_us < 50000;
    captures[queued].buffer = buffer, captures[queued++].task = task;
}

void pi_task_wait_on(pi_task_t *task) {
    for (catch_up(); !task->done; catch_up()) assert(running && queued), pass_time(frame_due_us - now_us);
}

/* The ESP32 is ready a moment after a request. Every third time, it has a longer packet of its own. */
static int pads[32], modes[32], requested, transfers;
static uint64_t ready_us;
static uint8_t head[4];

void pi_gpio_conf_init(struct pi_gpio_conf *conf) { conf->port = 0; }
int pi_gpio_open(struct pi_device *device) { return !device->config; }
void pi_pad_set_function(pi_pad_e pad, pi_pad_func_e function) { pads[function] = pad; }
int pi_gpio_pin_configure(struct pi_device *device, pi_gpio_e pin, pi_gpio_flags_e flags) {
    return modes[pin] = flags, !device;
}

int pi_gpio_pin_write(struct pi_device *device, pi_gpio_e pin, uint32_t value) {
    assert(device->config && (int)pin == REQUEST && modes[pin] == PI_GPIO_OUTPUT);
    if (value && !requested) ready_us = now_us + (faulty("busy") && transfers == 4 ? 100000 : 200);
    return requested = (int)value, 0;
}

int pi_gpio_pin_read(struct pi_device *device, pi_gpio_e pin, uint32_t *value) {
    assert(device->config && (int)pin == READY && modes[pin] == PI_GPIO_INPUT && pads[READY] == 32 && pads[REQUEST] == 15);
    return *value = ready_us && now_us >= ready_us, 0;
}

void pi_spi_conf_init(struct pi_spi_conf *conf) { memset(conf, 0x7F, sizeof *conf); }

int pi_spi_open(struct pi_device *device) {
    const struct pi_spi_conf *c = device->config;
    return c->itf != 1 || c->cs || c->polarity || c->phase || c->big_endian != 1 || c->wordsize != 8 ||
           c->max_baudrate > 10000000;
}

void pi_spi_transfer(struct pi_device *device, void *sent, void *received, size_t bits, pi_spi_flags_e flags) {
    const size_t theirs = transfers % 3 == 2 ? 1022 : 0;
    assert(device->config && ready_us && now_us >= ready_us);
    memset(received, 0, bits / 8);
    if (flags == PI_SPI_CS_KEEP) {
        assert(bits == 32 && requested);
        memcpy(head, sent, 4), memcpy(received, (uint8_t[]){theirs % 256, theirs / 256}, 2);
        return;
    }
    const size_t ours = head[0] + 256 * head[1], longer = ours > theirs ? ours : theirs;
    assert(!requested && head[2] == 0x61 && head[3] == 2 && ours == 2 + strlen(sent) + 1 && strlen(sent) <= 97);
    assert(bits == (longer - 2 + 3) / 4 * 32);
    printf("CPX: GAP8: %s", (char *)sent);
    ready_us = 0, transfers++;
    static int faults;
    if (strstr(sent, "fault=") && !strstr(sent, "fault=none") && ++faults == FAULTS_HEARD) exit(0);
}
