/* libfattn: FlashAttention for AMD GPUs. This header is the whole ABI and its contract.
 *
 * Open a device, describe an operation, plan it once, execute it many times:
 *
 *   fattn_device_open("hip:0", &device);
 *   fattn_attention_create(FATTN_BF16, heads, kv_heads, head_dim, &desc);
 *   fattn_attention_set_bounds(desc, batch, seq, seq, 0);
 *   fattn_plan_create(device, desc, &plan);
 *   fattn_execute(plan, tensors, count, workspace, workspace_size, stream);
 *
 * A call that can fail returns a status and leaves the reason in fattn_last_error(). No call aborts or
 * throws. Devices and plans may be shared between threads; a descriptor may not while it is being changed.
 * Closing or destroying NULL does nothing. An `int` flag is 0 for off, anything else for on.
 */
#ifndef FATTN_H
#define FATTN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Raised only when a program built against an older header would break. New functions and enum values do not.
 */
#define FATTN_ABI_VERSION 1

int32_t fattn_abi_version(void);
const char* fattn_version(void);

/* ---- Errors ------------------------------------------------------------------------------------------ */

typedef enum fattn_status {
  FATTN_OK = 0,
  FATTN_INVALID_ARGUMENT = 1,
  FATTN_UNSUPPORTED = 2, /* well formed, but not available on this device or in this combination */
  FATTN_NO_DEVICE = 3,
  FATTN_NO_COMPILER = 4, /* hipRTC or NVRTC is missing, or too old for the target */
  FATTN_COMPILE_FAILED = 5,
  FATTN_OUT_OF_MEMORY = 6,
  FATTN_DEVICE_ERROR = 7,
  FATTN_INTERNAL_ERROR = 8
} fattn_status;

/* Why the calling thread's latest failed call failed. Never NULL; valid until that thread's next failure. */
const char* fattn_last_error(void);

/* ---- Devices ----------------------------------------------------------------------------------------- */

typedef struct fattn_device fattn_device;

/* `name` is "hip:N", "cuda:N", "cpu", or NULL for the first GPU, else the CPU. A GPU asked for by name is
 * never replaced by the CPU. */
fattn_status fattn_device_open(const char* name, fattn_device** device);

/* A device that is only a compilation target, such as "gfx942", "gfx90a:xnack-" or "sm_90a". It needs no GPU:
 * planning for it fills the disk cache, and its plans cannot execute. */
fattn_status fattn_device_open_target(const char* target, fattn_device** device);

/* Plans keep what they need of their device, so it may be closed before them. */
void fattn_device_close(fattn_device* device);

/* Both strings live as long as the device. */
const char* fattn_device_name(const fattn_device* device);   /* "hip:0" */
const char* fattn_device_target(const fattn_device* device); /* "gfx942" */

/* A JSON report of the runtimes, compilers, devices and cache folder found, and of what is missing. Valid
 * until the calling thread asks again. */
fattn_status fattn_system_info(const char** json);

/* A folder to search for hipRTC and NVRTC before the loader's path, for copies inside a Python environment.
 */
fattn_status fattn_add_compiler_folder(const char* folder);

/* ---- Memory and streams, for programs with no other GPU library ---------------------------------------- */

/* A stream is a hipStream_t or CUstream; NULL is the default stream. The CPU device works before it returns.
 */
fattn_status fattn_malloc(fattn_device* device, size_t size, void** pointer); /* aligned to 256 bytes */
fattn_status fattn_free(fattn_device* device, void* pointer);

/* Both copies are ordered on `stream` and complete before they return. */
fattn_status fattn_copy_to_device(fattn_device* device, void* to, const void* from, size_t size,
                                  void* stream);
fattn_status fattn_copy_to_host(fattn_device* device, void* to, const void* from, size_t size, void* stream);

fattn_status fattn_stream_create(fattn_device* device, void** stream);
fattn_status fattn_stream_destroy(fattn_device* device, void* stream);
fattn_status fattn_stream_synchronize(fattn_device* device, void* stream);

/* ---- Tensors ----------------------------------------------------------------------------------------- */

typedef enum fattn_dtype {
  FATTN_F16 = 1,
  FATTN_BF16 = 2,
  FATTN_F32 = 3,
  FATTN_F8_E4M3FN = 4,
  FATTN_F8_E4M3FNUZ = 5,
  FATTN_F8_E5M2 = 6,
  FATTN_I32 = 7,
  FATTN_I64 = 8,
  FATTN_BOOL = 9 /* one byte, 0 is false */
} fattn_dtype;

/* What a tensor is for. Roles marked "?" are optional: declare them with fattn_desc_set_tensor, then pass
 * them to every call. A role that was not declared is refused. Types default to the descriptor's.
 *
 * B sequences, H query heads, Hk key heads, D and Dv head sizes. "Queries" is (B, Sq) in a padded batch and
 * (Tq) in a packed one, which CU_SEQLENS_Q selects; "keys" is (B, Sk) or (Tk) likewise. An axis marked "*"
 * may have size 1 and is then broadcast. */
typedef enum fattn_role {
  /* Attention */
  FATTN_Q = 0,            /*   (queries, H, D) */
  FATTN_K = 1,            /*   (keys, Hk, D); paged: (pages, page size, Hk, D). May be declared fp8 with V */
  FATTN_V = 2,            /*   as K, with Dv */
  FATTN_OUT = 3,          /*   (queries, H, Dv). May be declared f32 */
  FATTN_LSE = 4,          /* ? f32 (B, H, Sq) or (H, Tq): natural log of the softmax denominator */
  FATTN_CU_SEQLENS_Q = 5, /* ? i32 (B + 1): first row of each sequence. Rows of no sequence are not touched */
  FATTN_CU_SEQLENS_K = 6, /* ? i32 (B + 1) */
  FATTN_SEQUSED_Q = 7,    /* ? i32 (B): rows in use. The rest of the slot gets output 0 and LSE -inf */
  FATTN_SEQUSED_K = 8,    /* ? i32 (B): keys in use, before any append. Never written */
  FATTN_BIAS = 9,         /* ? the input type or f32 (B*, H*, Sq*, Sk*), by position within the sequence.
                           *   Added after scale and softcap; -1e6 or lower hides the key */
  FATTN_MASK = 10,        /* ? bool, shaped as BIAS: false hides the key */
  FATTN_SEGMENT_IDS_Q = 11, /* ? i32 (queries): a query sees the keys with its id */
  FATTN_SEGMENT_IDS_K = 12, /* ? i32 (keys); for a cache, (B, longest key) by position within the sequence */
  FATTN_ALIBI_SLOPES = 13,  /* ? f32 (H) or (B*, H): subtracts slope * |query position - key position| */
  FATTN_SINKS = 14,         /* ? f32 (H): a logit that joins the denominator and has no value */

  /* Attention over a KV cache. K and V are the cache; SEQUSED_K holds its lengths. */
  FATTN_PAGE_TABLE = 20, /* ? i32 (B, pages a sequence): key t is slot t % size of page [b, t / size] */
  FATTN_CACHE_BATCH_INDEX = 21, /* ? i32 (B): the row of the cache, or of the page table, of each sequence */
  FATTN_CACHE_LEFTPAD = 22,     /* ? i32 (B): the first live key. SEQUSED_K and rotary positions include it */
  FATTN_K_NEW = 23,             /* ? (B, Sn, Hk, D) or (Tn, Hk, D): stored at SEQUSED_K, then attended */
  FATTN_V_NEW = 24,             /* ? as K_NEW, with Dv */
  FATTN_CU_SEQLENS_NEW = 25,    /* ? i32 (B + 1): K_NEW and V_NEW are packed */
  FATTN_K_DESCALE = 26,         /* ? f32 (B*, Hk*): an fp8 key is its stored value times this */
  FATTN_V_DESCALE = 27,         /* ? f32 (B*, Hk*) */

  /* Rotary. In attention it needs K_NEW and turns Q and the new keys; the caller's Q and K_NEW stay intact.
   * New key t turns at base + t. Query i turns at base + i under a causal, window or chunk mask, else at
   * base. */
  FATTN_ROTARY_COS = 30,     /* ? the input type or f32 (positions, R / 2); channels from R on pass through */
  FATTN_ROTARY_SIN = 31,     /* ? as ROTARY_COS */
  FATTN_ROTARY_OFFSETS = 32, /* ? i32 (B*): the base. Default: SEQUSED_K in attention, else 0 */

  /* Dropout. Declare one of the two states. The mask depends on the state and the position alone. */
  FATTN_RNG_STATE = 35,      /* ? i64 (2) on the device: seed, offset. Read when the kernel runs */
  FATTN_RNG_STATE_HOST = 36, /* ? i64 (2) in host memory, read during the call */
  FATTN_DROPOUT_MASK = 37,   /* ? bool output, true where kept: (B, H, Sq, Sk), or shaped as X in a norm */

  /* Attention backward takes the forward's tensors, OUT and LSE as inputs, and these. */
  FATTN_DOUT = 40,   /*   as OUT */
  FATTN_DQ = 41,     /*   as Q */
  FATTN_DK = 42,     /*   as K */
  FATTN_DV = 43,     /*   as V */
  FATTN_DLSE = 44,   /* ? as LSE: its incoming gradient */
  FATTN_DBIAS = 45,  /* ? f32, shaped as BIAS: summed over the axes of size 1 */
  FATTN_DSINKS = 46, /* ? as SINKS */

  /* Merge writes OUT (rows, H, Dv) and, if declared, LSE (rows, H). "Rows" is one axis or two. */
  FATTN_OUT_PARTS = 50, /* (parts, rows, H, Dv) */
  FATTN_LSE_PARTS = 51, /* f32 (parts, rows, H). A part whose LSE is infinite is empty, whatever it holds */

  /* Norms and rotary read X and write OUT. In a norm "rows" is one to three axes, the same in every tensor,
   * N is the hidden size, BIAS is optional and as WEIGHT, and each floating tensor may be f16, bf16 or f32.
   */
  FATTN_X = 60,             /*   norm: (rows, N); rotary: (queries, H, D). OUT has the same shape */
  FATTN_WEIGHT = 61,        /*   (N) */
  FATTN_RESIDUAL = 62,      /* ? (rows, N) */
  FATTN_RESIDUAL_OUT = 63,  /* ? (rows, N): receives the sum that is normalised */
  FATTN_ROW_SCALE = 64,     /* ? (rows) */
  FATTN_X1 = 65,            /* ? as X, type too: the second input of a parallel block */
  FATTN_WEIGHT1 = 66,       /* ? as WEIGHT, type too: a second output of the same normalised row */
  FATTN_BIAS1 = 67,         /* ? as BIAS, with WEIGHT1 */
  FATTN_OUT1 = 68,          /*   as OUT, with WEIGHT1 */
  FATTN_DROPOUT_MASK1 = 69, /* ? as DROPOUT_MASK, for X1 */

  /* Their gradients. Each has the shape and type of its tensor, and is passed if that tensor is. */
  FATTN_DX = 70,
  FATTN_DX1 = 71,
  FATTN_DWEIGHT = 72, /* DBIAS likewise. These two, DWEIGHT1 and DBIAS1 may be declared another type */
  FATTN_DWEIGHT1 = 73,
  FATTN_DBIAS1 = 74,
  FATTN_DOUT1 = 75,
  FATTN_DRESIDUAL = 76,    /* ? written. With no dropout and no ROW_SCALE it equals DX */
  FATTN_DRESIDUAL_OUT = 77 /* ? read */
} fattn_role;

#define FATTN_MAX_RANK 5

/* Strides count elements and may be anything, 0 included, as long as no two output elements coincide. `data`
 * is memory of the plan's device, and may be NULL only in a tensor with no elements. */
typedef struct fattn_tensor {
  void* data;
  int32_t role;  /* fattn_role */
  int32_t dtype; /* fattn_dtype */
  int64_t rank;
  int64_t shape[FATTN_MAX_RANK];
  int64_t strides[FATTN_MAX_RANK];
} fattn_tensor;

/* ---- Descriptors ------------------------------------------------------------------------------------- */

/* A descriptor holds what is fixed over many calls. Setters check their own arguments; combinations are
 * checked by fattn_supported and fattn_plan_create. A setter that does not apply to the operation is refused.
 */
typedef struct fattn_desc fattn_desc;

void fattn_desc_destroy(fattn_desc* desc);

/* Declares an optional tensor, or changes the type of a required one. */
fattn_status fattn_desc_set_tensor(fattn_desc* desc, fattn_role role, fattn_dtype dtype);

/* On by default: the promise that every tensor with a head or hidden axis has stride 1 on it, and an address
 * and other strides that are multiples of 16 bytes. Execute refuses a broken promise. Off, or where a row's
 * size is no multiple of 16 bytes, any layout works, more slowly. */
fattn_status fattn_desc_set_aligned(fattn_desc* desc, int aligned);

/* Also plans fattn_execute_backward. */
fattn_status fattn_desc_set_backward(fattn_desc* desc, int backward);

/* Makes dQ and the bias and sink gradients repeat bit for bit. All other results always do. */
fattn_status fattn_desc_set_deterministic(fattn_desc* desc, int deterministic);

/* Drops each attention weight or norm input with probability 0 <= p < 1, and scales the rest by 1 / (1 - p).
 */
fattn_status fattn_desc_set_dropout(fattn_desc* desc, float p);

/* Rotary pairs channels (2i, 2i + 1) when on, and (i, i + R / 2) when off, the default. */
fattn_status fattn_desc_set_rotary_interleaved(fattn_desc* desc, int interleaved);

/* Uses the schedule that AMD cards use even where the device has its own: mma.sync on Hopper. */
fattn_status fattn_desc_set_portable(fattn_desc* desc, int portable);

/* Forces one of the planner's tile candidates, counted from 0; -1, the default, lets it choose. One past the
 * last is FATTN_UNSUPPORTED. */
fattn_status fattn_desc_set_candidate(fattn_desc* desc, int32_t candidate);

/* ---- Attention ----------------------------------------------------------------------------------------
 *
 * score = scale * q.k; then softcap; then bias and ALiBi; then the masks; softmax; dropout; times V.
 * Query head h reads key head h / (H / Hk). Query i of a sequence stands at key position p = i + Sk - Sq, by
 * that sequence's own lengths. A query that sees no key gives 0 and LSE -inf (the sink, if there is one).
 *
 * Lengths, cache indices and page ids are read on the device. One that is out of range, or past the plan's
 * bounds, gives that sequence NaN and leaves the others right. Memory past a length may hold anything. */

/* `dtype` is f16 or bf16, or f32 on the CPU. Head sizes run from 1 to 256. */
fattn_status fattn_attention_create(fattn_dtype dtype, int64_t heads, int64_t kv_heads, int64_t head_dim,
                                    fattn_desc** desc);

/* Required: the largest call that the plan must serve. `max_tokens` bounds the rows of packed tensors; 0
 * means `max_sequences` times the length. Bounds size the workspace and guide the choice of tiles. */
fattn_status fattn_attention_set_bounds(fattn_desc* desc, int64_t max_sequences, int64_t max_query_length,
                                        int64_t max_key_length, int64_t max_tokens);

fattn_status fattn_attention_set_value_dim(fattn_desc* desc, int64_t value_dim); /* default: head_dim */
fattn_status fattn_attention_set_scale(fattn_desc* desc, float scale);           /* default: head_dim^-0.5 */

/* Keeps keys j <= p. It overrides the window's right side. */
fattn_status fattn_attention_set_causal(fattn_desc* desc, int causal);

/* Puts query i at p = i, as PyTorch and JAX do, for causal, window, chunk and ALiBi. */
fattn_status fattn_attention_set_top_left(fattn_desc* desc, int top_left);

/* Keeps p - left <= j <= p + right; -1 leaves a side open. */
fattn_status fattn_attention_set_window(fattn_desc* desc, int64_t left, int64_t right);

/* Keeps floor(j / size) == floor(p / size); 0 is off. */
fattn_status fattn_attention_set_chunk(fattn_desc* desc, int64_t size);

/* score = cap * tanh(score / cap); 0 is off. */
fattn_status fattn_attention_set_softcap(fattn_desc* desc, float cap);

/* Splits the keys of each sequence into at most this many parts, up to 128. 0, the default, splits by the
 * real lengths. A GPU splits only sequences with few queries: the plan's description says how few. */
fattn_status fattn_attention_set_splits(fattn_desc* desc, int32_t splits);

/* A sequence's output bits no longer depend on the rest of the batch or on the plan's bounds. */
fattn_status fattn_attention_set_batch_invariant(fattn_desc* desc, int invariant);

/* ---- Merge: attention over disjoint sets of keys, joined into attention over their union ----------------
 */

/* `dtype` is that of OUT_PARTS, and of OUT unless declared otherwise. */
fattn_status fattn_merge_create(fattn_dtype dtype, int64_t value_dim, fattn_desc** desc);

/* ---- Norms --------------------------------------------------------------------------------------------
 *
 * r = dropout(X * ROW_SCALE) + dropout(X1) + RESIDUAL, in f32
 * OUT = (r - mean(r)) / sqrt(mean((r - mean(r))^2) + epsilon) * WEIGHT + BIAS; RMSNorm takes mean(r) as 0.
 *
 * A plan serves any number of rows. An output may be the very memory of an input of its type and layout.
 *
 * Backward reads r from RESIDUAL_OUT if that is declared, as it must be unless r is X, and else from X. Of
 * the forward's other tensors it takes only the weights, ROW_SCALE and the dropout state. */

/* `hidden_size` runs from 1 to 65536. */
fattn_status fattn_layer_norm_create(fattn_dtype dtype, int64_t hidden_size, fattn_desc** desc);
fattn_status fattn_rms_norm_create(fattn_dtype dtype, int64_t hidden_size, fattn_desc** desc);

fattn_status fattn_norm_set_epsilon(fattn_desc* desc, float epsilon); /* default: 1e-5 */

/* Multiplies by 1 + WEIGHT, as Gemma does. */
fattn_status fattn_norm_set_zero_centered(fattn_desc* desc, int zero_centered);

/* ---- Rotary -------------------------------------------------------------------------------------------
 *
 * Each pair (a, b) of X becomes (a cos - b sin, a sin + b cos) in OUT, which may be X itself. ROTARY_COS and
 * ROTARY_SIN are required; CU_SEQLENS_Q and ROTARY_OFFSETS are optional. Row i of a sequence turns at base +
 * i; if the tables lack that position, its pairs get NaN. Backward takes DOUT and DX in place of X and OUT.
 */

/* `dtype` is f16, bf16 or f32. `head_dim` runs from 1 to 65536. */
fattn_status fattn_rotary_create(fattn_dtype dtype, int64_t head_dim, fattn_desc** desc);

/* Turns the other way. */
fattn_status fattn_rotary_set_conjugate(fattn_desc* desc, int conjugate);

/* ---- Plans ------------------------------------------------------------------------------------------- */

typedef struct fattn_plan fattn_plan;

/* FATTN_OK if the device can run the descriptor, else the reason. Compiles nothing. */
fattn_status fattn_supported(const fattn_device* device, const fattn_desc* desc);

/* Compiles, or loads from the disk cache, every kernel that a call within the bounds may need. The descriptor
 * is copied. Do not plan while capturing a graph. */
fattn_status fattn_plan_create(fattn_device* device, const fattn_desc* desc, fattn_plan** plan);

/* Work already queued, and graphs already captured, stay valid. */
void fattn_plan_destroy(fattn_plan* plan);

/* What the planner chose, as text that lives as long as the plan. */
const char* fattn_plan_describe(const fattn_plan* plan);

size_t fattn_plan_workspace_size(const fattn_plan* plan);
size_t fattn_plan_backward_workspace_size(const fattn_plan* plan);

/* Queues the operation on `stream`. Tensors come in any order. The workspace is device memory aligned to 16
 * bytes, may hold anything, and serves one call at a time; it may be NULL if the plan needs none.
 *
 * Never compiles, allocates, synchronises or reads device memory on the host, so it can be captured in a
 * graph and replayed with other lengths. On FATTN_INVALID_ARGUMENT nothing was launched. */
fattn_status fattn_execute(const fattn_plan* plan, const fattn_tensor* tensors, size_t tensor_count,
                           void* workspace, size_t workspace_size, void* stream);

fattn_status fattn_execute_backward(const fattn_plan* plan, const fattn_tensor* tensors, size_t tensor_count,
                                    void* workspace, size_t workspace_size, void* stream);

#ifdef __cplusplus
}
#endif

#endif
