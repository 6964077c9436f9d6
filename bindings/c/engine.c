/* One attention layer of an inference engine: a packed prefill, then decode steps, over a paged cache. Each
 * step is one call, which stores the new keys and values and attends. Results are checked against a plain
 * loop.
 *
 * Usage: engine [DEVICE [PROMPT_LENGTH...]] */
#include <fattn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEADS = 4, KV_HEADS = 2, DIM = 64, PAGE = 16, MAX_REQUESTS = 4, MAX_LENGTH = 128, DECODE_STEPS = 4 };
enum { PAGES_EACH = MAX_LENGTH / PAGE, PAGES = MAX_REQUESTS * PAGES_EACH, MAX_TOKENS = PAGES * PAGE };

typedef uint16_t bf16;

/* What the host gives a step, and gets back. Its copy on the device is one allocation. */
typedef struct {
  bf16 q[MAX_TOKENS][HEADS][DIM], out[MAX_TOKENS][HEADS][DIM];
  bf16 k[MAX_TOKENS][KV_HEADS][DIM], v[MAX_TOKENS][KV_HEADS][DIM];
  int32_t page_table[MAX_REQUESTS][PAGES_EACH], cached[MAX_REQUESTS], starts[MAX_REQUESTS + 1];
} Batch;

typedef struct {
  fattn_device* device;
  fattn_plan *prefill, *decode;
  void *stream, *workspace, *k_pool, *v_pool, *batch;
  size_t workspace_size;
  int requests, pages_used;
} Engine;

static Batch batch;

static void check(fattn_status status) {
  if (status == FATTN_OK) return;
  fprintf(stderr, "engine: %s\n", fattn_last_error());
  exit(1);
}

/* ---- A stand-in for the model, and the reference ---- */

/* Multiples of 1/64 in [-2, 2), which bf16 holds exactly. */
static float activation(fattn_role role, int request, int position, int head, int channel) {
  uint32_t x =
      (((((uint32_t)role * MAX_REQUESTS + request) * MAX_LENGTH + position) * HEADS + head) * DIM + channel);
  x *= 0x9e3779b9u;
  return (float)((x ^ x >> 15) * 0x85ebca6bu >> 24) / 64 - 2;
}

static void project(bf16 (*to)[DIM], int heads, fattn_role role, int request, int position) {
  for (int i = 0; i < heads * DIM; ++i) {
    const float value = activation(role, request, position, i / DIM, i % DIM);
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    to[i / DIM][i % DIM] = (bf16)(bits >> 16);
  }
}

static int is_right(const bf16* out, int request, int position, int head) {
  const int kv_head = head / (HEADS / KV_HEADS);
  double sums[DIM] = {0}, total = 0;
  for (int key = 0; key <= position; ++key) {
    double score = 0;
    for (int c = 0; c < DIM; ++c) {
      score +=
          activation(FATTN_Q, request, position, head, c) * activation(FATTN_K, request, key, kv_head, c);
    }
    const double weight = exp(score / sqrt(DIM));
    total += weight;
    for (int c = 0; c < DIM; ++c) sums[c] += weight * activation(FATTN_V, request, key, kv_head, c);
  }
  for (int c = 0; c < DIM; ++c) {
    const uint32_t bits = (uint32_t)out[c] << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    if (!(fabs(value - sums[c] / total) <= 1.0 / 64)) return 0; /* two bf16 roundings of values below 2 */
  }
  return 1;
}

/* ---- The engine ---- */

static fattn_plan* plan_step(fattn_device* device, int longest_query) {
  const fattn_role indices[] = {FATTN_CU_SEQLENS_Q, FATTN_CU_SEQLENS_NEW, FATTN_SEQUSED_K, FATTN_PAGE_TABLE};
  fattn_desc* desc;
  fattn_plan* plan;
  check(fattn_attention_create(FATTN_BF16, HEADS, KV_HEADS, DIM, &desc));
  check(fattn_attention_set_bounds(desc, MAX_REQUESTS, longest_query, MAX_LENGTH, 0));
  check(fattn_attention_set_causal(desc, 1));
  for (int i = 0; i < 4; ++i) check(fattn_desc_set_tensor(desc, indices[i], FATTN_I32));
  check(fattn_desc_set_tensor(desc, FATTN_K_NEW, FATTN_BF16));
  check(fattn_desc_set_tensor(desc, FATTN_V_NEW, FATTN_BF16));
  check(fattn_plan_create(device, desc, &plan));
  fattn_desc_destroy(desc);
  return plan;
}

/* Everything that compiles or allocates happens here. */
static Engine start(const char* device_name, int requests) {
  const size_t pool_size = sizeof(bf16[PAGES][PAGE][KV_HEADS][DIM]);
  Engine e = {.requests = requests};
  check(fattn_device_open(device_name, &e.device));
  e.prefill = plan_step(e.device, MAX_LENGTH);
  e.decode = plan_step(e.device, 1);
  const size_t for_prefill = fattn_plan_workspace_size(e.prefill),
               for_decode = fattn_plan_workspace_size(e.decode);
  e.workspace_size = for_prefill > for_decode ? for_prefill : for_decode;
  check(fattn_malloc(e.device, e.workspace_size, &e.workspace));
  check(fattn_malloc(e.device, pool_size, &e.k_pool));
  check(fattn_malloc(e.device, pool_size, &e.v_pool));
  check(fattn_malloc(e.device, sizeof batch, &e.batch));
  check(fattn_stream_create(e.device, &e.stream));
  return e;
}

static void stop(Engine* e) {
  void* const allocations[] = {e->workspace, e->k_pool, e->v_pool, e->batch};
  for (int i = 0; i < 4; ++i) check(fattn_free(e->device, allocations[i]));
  check(fattn_stream_destroy(e->device, e->stream));
  fattn_plan_destroy(e->prefill);
  fattn_plan_destroy(e->decode);
  fattn_device_close(e->device);
}

static void attend(const Engine* e, const fattn_plan* plan) {
  Batch* const on_device = e->batch;
  const int64_t n = e->requests, tokens = batch.starts[n], row = KV_HEADS * DIM;
  const fattn_tensor tensors[] = {
      {on_device->q, FATTN_Q, FATTN_BF16, 3, {tokens, HEADS, DIM}, {HEADS * DIM, DIM, 1}},
      {on_device->out, FATTN_OUT, FATTN_BF16, 3, {tokens, HEADS, DIM}, {HEADS * DIM, DIM, 1}},
      {on_device->k, FATTN_K_NEW, FATTN_BF16, 3, {tokens, KV_HEADS, DIM}, {row, DIM, 1}},
      {on_device->v, FATTN_V_NEW, FATTN_BF16, 3, {tokens, KV_HEADS, DIM}, {row, DIM, 1}},
      {e->k_pool, FATTN_K, FATTN_BF16, 4, {PAGES, PAGE, KV_HEADS, DIM}, {PAGE * row, row, DIM, 1}},
      {e->v_pool, FATTN_V, FATTN_BF16, 4, {PAGES, PAGE, KV_HEADS, DIM}, {PAGE * row, row, DIM, 1}},
      {on_device->page_table, FATTN_PAGE_TABLE, FATTN_I32, 2, {n, PAGES_EACH}, {PAGES_EACH, 1}},
      {on_device->cached, FATTN_SEQUSED_K, FATTN_I32, 1, {n}, {1}},
      {on_device->starts, FATTN_CU_SEQLENS_Q, FATTN_I32, 1, {n + 1}, {1}},
      {on_device->starts, FATTN_CU_SEQLENS_NEW, FATTN_I32, 1, {n + 1}, {1}},
  };
  check(fattn_copy_to_device(e->device, on_device, &batch, sizeof batch, e->stream));
  check(fattn_execute(plan, tensors, sizeof tensors / sizeof *tensors, e->workspace, e->workspace_size,
                      e->stream));
  check(fattn_copy_to_host(e->device, batch.out, on_device->out, tokens * sizeof batch.out[0], e->stream));
}

/* Feeds each request `counts[request]` more tokens, and returns how many output rows were wrong. */
static int step(Engine* e, const fattn_plan* plan, const int* counts) {
  int token = 0, wrong = 0;
  for (int request = 0; request < e->requests; ++request) {
    for (int i = 0; i < counts[request]; ++i, ++token) {
      const int position = batch.cached[request] + i;
      if (position % PAGE == 0) batch.page_table[request][position / PAGE] = e->pages_used++;
      project(batch.q[token], HEADS, FATTN_Q, request, position);
      project(batch.k[token], KV_HEADS, FATTN_K, request, position);
      project(batch.v[token], KV_HEADS, FATTN_V, request, position);
    }
    batch.starts[request + 1] = token;
  }
  attend(e, plan);
  for (int request = 0; request < e->requests; ++request) {
    for (token = batch.starts[request]; token < batch.starts[request + 1]; ++token, ++batch.cached[request]) {
      for (int h = 0; h < HEADS; ++h)
        wrong += !is_right(batch.out[token][h], request, batch.cached[request], h);
    }
  }
  return wrong;
}

int main(int argc, char** argv) {
  int prompts[MAX_REQUESTS] = {30, 5, 47};
  const int one_each[MAX_REQUESTS] = {1, 1, 1, 1};
  for (int i = 0; i < argc - 2; ++i) {
    const int length = atoi(argv[i + 2]);
    if (i == MAX_REQUESTS || length < 1 || length > MAX_LENGTH - DECODE_STEPS) {
      fprintf(stderr, "engine: give up to %d prompt lengths from 1 to %d\n", MAX_REQUESTS,
              MAX_LENGTH - DECODE_STEPS);
      return 2;
    }
    prompts[i] = length;
  }

  Engine e = start(argc > 1 ? argv[1] : NULL, argc > 2 ? argc - 2 : 3);
  int wrong = step(&e, e.prefill, prompts);
  for (int i = 0; i < DECODE_STEPS; ++i) wrong += step(&e, e.decode, one_each);
  printf("%s: prefill and %d decode steps of %d requests on %d pages, %d rows wrong\n",
         fattn_device_name(e.device), DECODE_STEPS, e.requests, e.pages_used, wrong);
  stop(&e);
  return wrong != 0;
}
