/* Runs the core on the cluster's eight cores, with its workspace in L1. */
#include "pmsis.h"

#include "deck.h"

enum { CLUSTER_HZ = 175000000 };

typedef struct {
    Estimator *estimator;
    const uint8_t *frame;
    int64_t t_us;
} Update;

static struct pi_device cluster;
static Workspace *workspace;

#define ADDRESS(pointer) ((uint32_t)(uintptr_t)(pointer))

static void copy(const void *far, const void *near, int bytes, pi_cl_dma_dir_e direction) {
    pi_cl_dma_cmd_t command;
    pi_cl_dma_cmd(ADDRESS(far), ADDRESS(near), bytes, direction, &command);
    pi_cl_dma_cmd_wait(&command);
}

void port_fetch(void *near, const void *far, int bytes) { copy(far, near, bytes, PI_CL_DMA_DIR_EXT2LOC); }
void port_store(void *far, const void *near, int bytes) { copy(far, near, bytes, PI_CL_DMA_DIR_LOC2EXT); }

void port_fetch_rows(void *near, const void *far, int row_bytes, int rows, int far_stride) {
    pi_cl_dma_cmd_t command;
    pi_cl_dma_cmd_2d(ADDRESS(far), ADDRESS(near), rows * row_bytes, far_stride, row_bytes, PI_CL_DMA_DIR_EXT2LOC,
                     &command);
    pi_cl_dma_cmd_wait(&command);
}

static void do_share(void *job) { (*(Job **)job)(workspace, (int)pi_core_id()); }

void port_fork(Job *job, Workspace *work) {
    (void)work;
    pi_cl_team_fork(CORES, do_share, &job);
}

static void update(void *argument) {
    const Update *asked = argument;
    workspace->far_lens = &LENS;
    workspace->far_weights = &WEIGHTS;
    estimator_update(asked->estimator, workspace, asked->frame, asked->t_us);
}

int cluster_open(void) {
    static struct pi_cluster_conf conf;
    pi_cluster_conf_init(&conf);
    pi_open_from_conf(&cluster, &conf);
    if (pi_cluster_open(&cluster)) return -1;
    pi_freq_set(PI_FREQ_DOMAIN_CL, CLUSTER_HZ);
    workspace = pi_cl_l1_malloc(&cluster, sizeof *workspace);
    return !workspace;
}

void cluster_update(Estimator *estimator, const uint8_t *frame, int64_t t_us) {
    static struct pi_cluster_task task; /* static, to lie in L2, where the cluster can read them */
    static Update asked;
    asked = (Update){estimator, frame, t_us};
    pi_cluster_task(&task, update, &asked);
    task.stack_size = FIRST_STACK_BYTES;
    task.slave_stack_size = STACK_BYTES;
    pi_cluster_send_task_to_cl(&cluster, &task);
}
