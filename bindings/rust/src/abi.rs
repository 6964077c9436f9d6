// Code generated from include/fattn.h by tools/abi/update.py. DO NOT EDIT.
#![allow(rustdoc::broken_intra_doc_links)]

use crate::{Descriptor, Result};
use std::ffi::{c_char, c_int, c_void};

pub const ABI_VERSION: i32 = 1;
pub const MAX_RANK: usize = 5;
pub const SONAME: &str = "libfattn.so.0";

/// The values of `fattn_status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(i32)]
#[non_exhaustive]
pub enum Status {
    /// `FATTN_OK`.
    Ok = 0,
    /// `FATTN_INVALID_ARGUMENT`.
    InvalidArgument = 1,
    /// `FATTN_UNSUPPORTED`. well formed, but not available on this device or in this combination
    Unsupported = 2,
    /// `FATTN_NO_DEVICE`.
    NoDevice = 3,
    /// `FATTN_NO_COMPILER`. hipRTC or NVRTC is missing, or too old for the target
    NoCompiler = 4,
    /// `FATTN_COMPILE_FAILED`.
    CompileFailed = 5,
    /// `FATTN_OUT_OF_MEMORY`.
    OutOfMemory = 6,
    /// `FATTN_DEVICE_ERROR`.
    DeviceError = 7,
    /// `FATTN_INTERNAL_ERROR`.
    InternalError = 8,
}

/// The values of `fattn_dtype`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(i32)]
#[non_exhaustive]
pub enum Dtype {
    /// `FATTN_F16`.
    F16 = 1,
    /// `FATTN_BF16`.
    Bf16 = 2,
    /// `FATTN_F32`.
    F32 = 3,
    /// `FATTN_F8_E4M3FN`.
    F8E4m3fn = 4,
    /// `FATTN_F8_E4M3FNUZ`.
    F8E4m3fnuz = 5,
    /// `FATTN_F8_E5M2`.
    F8E5m2 = 6,
    /// `FATTN_I32`.
    I32 = 7,
    /// `FATTN_I64`.
    I64 = 8,
    /// `FATTN_BOOL`. one byte, 0 is false
    Bool = 9,
}

/// The values of `fattn_role`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(i32)]
#[non_exhaustive]
pub enum Role {
    /// `FATTN_Q`. (queries, H, D)
    Q = 0,
    /// `FATTN_K`. (keys, Hk, D); paged: (pages, page size, Hk, D). May be declared fp8 with V
    K = 1,
    /// `FATTN_V`. as K, with Dv
    V = 2,
    /// `FATTN_OUT`. (queries, H, Dv). May be declared f32
    Out = 3,
    /// `FATTN_LSE`. Optional: f32 (B, H, Sq) or (H, Tq): natural log of the softmax denominator
    Lse = 4,
    /// `FATTN_CU_SEQLENS_Q`. Optional: i32 (B + 1): first row of each sequence. Rows of no sequence are not touched
    CuSeqlensQ = 5,
    /// `FATTN_CU_SEQLENS_K`. Optional: i32 (B + 1)
    CuSeqlensK = 6,
    /// `FATTN_SEQUSED_Q`. Optional: i32 (B): rows in use. The rest of the slot gets output 0 and LSE -inf
    SequsedQ = 7,
    /// `FATTN_SEQUSED_K`. Optional: i32 (B): keys in use, before any append. Never written
    SequsedK = 8,
    /// `FATTN_BIAS`. Optional: the input type or f32 (B*, H*, Sq*, Sk*), by position within the sequence. Added after scale and softcap; -1e6 or lower hides the key
    Bias = 9,
    /// `FATTN_MASK`. Optional: bool, shaped as BIAS: false hides the key
    Mask = 10,
    /// `FATTN_SEGMENT_IDS_Q`. Optional: i32 (queries): a query sees the keys with its id
    SegmentIdsQ = 11,
    /// `FATTN_SEGMENT_IDS_K`. Optional: i32 (keys); for a cache, (B, longest key) by position within the sequence
    SegmentIdsK = 12,
    /// `FATTN_ALIBI_SLOPES`. Optional: f32 (H) or (B*, H): subtracts slope * |query position - key position|
    AlibiSlopes = 13,
    /// `FATTN_SINKS`. Optional: f32 (H): a logit that joins the denominator and has no value
    Sinks = 14,
    /// `FATTN_PAGE_TABLE`. Optional: i32 (B, pages a sequence): key t is slot t % size of page [b, t / size]
    PageTable = 20,
    /// `FATTN_CACHE_BATCH_INDEX`. Optional: i32 (B): the row of the cache, or of the page table, of each sequence
    CacheBatchIndex = 21,
    /// `FATTN_CACHE_LEFTPAD`. Optional: i32 (B): the first live key. SEQUSED_K and rotary positions include it
    CacheLeftpad = 22,
    /// `FATTN_K_NEW`. Optional: (B, Sn, Hk, D) or (Tn, Hk, D): stored at SEQUSED_K, then attended
    KNew = 23,
    /// `FATTN_V_NEW`. Optional: as K_NEW, with Dv
    VNew = 24,
    /// `FATTN_CU_SEQLENS_NEW`. Optional: i32 (B + 1): K_NEW and V_NEW are packed
    CuSeqlensNew = 25,
    /// `FATTN_K_DESCALE`. Optional: f32 (B*, Hk*): an fp8 key is its stored value times this
    KDescale = 26,
    /// `FATTN_V_DESCALE`. Optional: f32 (B*, Hk*)
    VDescale = 27,
    /// `FATTN_ROTARY_COS`. Optional: the input type or f32 (positions, R / 2); channels from R on pass through
    RotaryCos = 30,
    /// `FATTN_ROTARY_SIN`. Optional: as ROTARY_COS
    RotarySin = 31,
    /// `FATTN_ROTARY_OFFSETS`. Optional: i32 (B*): the base. Default: SEQUSED_K in attention, else 0
    RotaryOffsets = 32,
    /// `FATTN_RNG_STATE`. Optional: i64 (2) on the device: seed, offset. Read when the kernel runs
    RngState = 35,
    /// `FATTN_RNG_STATE_HOST`. Optional: i64 (2) in host memory, read during the call
    RngStateHost = 36,
    /// `FATTN_DROPOUT_MASK`. Optional: bool output, true where kept: (B, H, Sq, Sk), or shaped as X in a norm
    DropoutMask = 37,
    /// `FATTN_DOUT`. as OUT
    Dout = 40,
    /// `FATTN_DQ`. as Q
    Dq = 41,
    /// `FATTN_DK`. as K
    Dk = 42,
    /// `FATTN_DV`. as V
    Dv = 43,
    /// `FATTN_DLSE`. Optional: as LSE: its incoming gradient
    Dlse = 44,
    /// `FATTN_DBIAS`. Optional: f32, shaped as BIAS: summed over the axes of size 1
    Dbias = 45,
    /// `FATTN_DSINKS`. Optional: as SINKS
    Dsinks = 46,
    /// `FATTN_OUT_PARTS`. (parts, rows, H, Dv)
    OutParts = 50,
    /// `FATTN_LSE_PARTS`. f32 (parts, rows, H). A part whose LSE is infinite is empty, whatever it holds
    LseParts = 51,
    /// `FATTN_X`. norm: (rows, N); rotary: (queries, H, D). OUT has the same shape
    X = 60,
    /// `FATTN_WEIGHT`. (N)
    Weight = 61,
    /// `FATTN_RESIDUAL`. Optional: (rows, N)
    Residual = 62,
    /// `FATTN_RESIDUAL_OUT`. Optional: (rows, N): receives the sum that is normalised
    ResidualOut = 63,
    /// `FATTN_ROW_SCALE`. Optional: (rows)
    RowScale = 64,
    /// `FATTN_X1`. Optional: as X, type too: the second input of a parallel block
    X1 = 65,
    /// `FATTN_WEIGHT1`. Optional: as WEIGHT, type too: a second output of the same normalised row
    Weight1 = 66,
    /// `FATTN_BIAS1`. Optional: as BIAS, with WEIGHT1
    Bias1 = 67,
    /// `FATTN_OUT1`. as OUT, with WEIGHT1
    Out1 = 68,
    /// `FATTN_DROPOUT_MASK1`. Optional: as DROPOUT_MASK, for X1
    DropoutMask1 = 69,
    /// `FATTN_DX`.
    Dx = 70,
    /// `FATTN_DX1`.
    Dx1 = 71,
    /// `FATTN_DWEIGHT`. DBIAS likewise. These two, DWEIGHT1 and DBIAS1 may be declared another type
    Dweight = 72,
    /// `FATTN_DWEIGHT1`.
    Dweight1 = 73,
    /// `FATTN_DBIAS1`.
    Dbias1 = 74,
    /// `FATTN_DOUT1`.
    Dout1 = 75,
    /// `FATTN_DRESIDUAL`. Optional: written. With no dropout and no ROW_SCALE it equals DX
    Dresidual = 76,
    /// `FATTN_DRESIDUAL_OUT`. Optional: read
    DresidualOut = 77,
}

pub const STATUSES: &[Status] = &[Status::Ok, Status::InvalidArgument, Status::Unsupported, Status::NoDevice, Status::NoCompiler, Status::CompileFailed, Status::OutOfMemory, Status::DeviceError, Status::InternalError];
pub const WRITTEN_FORWARD: &[Role] = &[Role::Out, Role::Lse, Role::DropoutMask, Role::ResidualOut, Role::Out1, Role::DropoutMask1];
pub const WRITTEN_BY_APPEND: &[Role] = &[Role::K, Role::V];
pub const WRITTEN_BACKWARD: &[Role] = &[Role::Dq, Role::Dk, Role::Dv, Role::Dbias, Role::Dsinks, Role::Dx, Role::Dx1, Role::Dweight, Role::Dweight1, Role::Dbias1, Role::Dresidual];

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RawTensor {
    pub data: *mut c_void,
    pub role: i32,
    pub dtype: i32,
    pub rank: i64,
    pub shape: [i64; 5],
    pub strides: [i64; 5],
}

functions! {
    abi_version() -> i32;
    version() -> *const c_char;
    last_error() -> *const c_char;
    device_open(*const c_char, *mut *mut c_void) -> i32;
    device_open_target(*const c_char, *mut *mut c_void) -> i32;
    device_close(*mut c_void) -> ();
    device_name(*mut c_void) -> *const c_char;
    device_target(*mut c_void) -> *const c_char;
    system_info(*mut *const c_char) -> i32;
    add_compiler_folder(*const c_char) -> i32;
    malloc(*mut c_void, usize, *mut *mut c_void) -> i32;
    free(*mut c_void, *mut c_void) -> i32;
    copy_to_device(*mut c_void, *mut c_void, *const c_void, usize, *mut c_void) -> i32;
    copy_to_host(*mut c_void, *mut c_void, *const c_void, usize, *mut c_void) -> i32;
    stream_create(*mut c_void, *mut *mut c_void) -> i32;
    stream_destroy(*mut c_void, *mut c_void) -> i32;
    stream_synchronize(*mut c_void, *mut c_void) -> i32;
    desc_destroy(*mut c_void) -> ();
    desc_set_tensor(*mut c_void, Role, Dtype) -> i32;
    desc_set_aligned(*mut c_void, c_int) -> i32;
    desc_set_backward(*mut c_void, c_int) -> i32;
    desc_set_deterministic(*mut c_void, c_int) -> i32;
    desc_set_dropout(*mut c_void, f32) -> i32;
    desc_set_rotary_interleaved(*mut c_void, c_int) -> i32;
    desc_set_portable(*mut c_void, c_int) -> i32;
    desc_set_candidate(*mut c_void, i32) -> i32;
    attention_create(Dtype, i64, i64, i64, *mut *mut c_void) -> i32;
    attention_set_bounds(*mut c_void, i64, i64, i64, i64) -> i32;
    attention_set_value_dim(*mut c_void, i64) -> i32;
    attention_set_scale(*mut c_void, f32) -> i32;
    attention_set_causal(*mut c_void, c_int) -> i32;
    attention_set_top_left(*mut c_void, c_int) -> i32;
    attention_set_window(*mut c_void, i64, i64) -> i32;
    attention_set_chunk(*mut c_void, i64) -> i32;
    attention_set_softcap(*mut c_void, f32) -> i32;
    attention_set_splits(*mut c_void, i32) -> i32;
    attention_set_batch_invariant(*mut c_void, c_int) -> i32;
    merge_create(Dtype, i64, *mut *mut c_void) -> i32;
    layer_norm_create(Dtype, i64, *mut *mut c_void) -> i32;
    rms_norm_create(Dtype, i64, *mut *mut c_void) -> i32;
    norm_set_epsilon(*mut c_void, f32) -> i32;
    norm_set_zero_centered(*mut c_void, c_int) -> i32;
    rotary_create(Dtype, i64, *mut *mut c_void) -> i32;
    rotary_set_conjugate(*mut c_void, c_int) -> i32;
    supported(*mut c_void, *mut c_void) -> i32;
    plan_create(*mut c_void, *mut c_void, *mut *mut c_void) -> i32;
    plan_destroy(*mut c_void) -> ();
    plan_describe(*mut c_void) -> *const c_char;
    plan_workspace_size(*mut c_void) -> usize;
    plan_backward_workspace_size(*mut c_void) -> usize;
    execute(*mut c_void, *const RawTensor, usize, *mut c_void, usize, *mut c_void) -> i32;
    execute_backward(*mut c_void, *const RawTensor, usize, *mut c_void, usize, *mut c_void) -> i32;
}

impl Descriptor {
    /// Sets tensor, as `fattn_desc_set_tensor` does. Declares an optional tensor, or changes the type of a required one.
    pub fn tensor(self, role: Role, dtype: Dtype) -> Result<Self> { self.set(|api, handle| unsafe { (api.desc_set_tensor)(handle, role, dtype) }) }
    /// Sets aligned, as `fattn_desc_set_aligned` does. On by default: the promise that every tensor with a head or hidden axis has stride 1 on it, and an address and other strides that are multiples of 16 bytes. Execute refuses a broken promise. Off, or where a row's size is no multiple of 16 bytes, any layout works, more slowly.
    pub fn aligned(self, aligned: bool) -> Result<Self> { self.set(|api, handle| unsafe { (api.desc_set_aligned)(handle, aligned.into()) }) }
    /// Sets backward, as `fattn_desc_set_backward` does. Also plans fattn_execute_backward.
    pub fn backward(self, backward: bool) -> Result<Self> { self.set(|api, handle| unsafe { (api.desc_set_backward)(handle, backward.into()) }) }
    /// Sets deterministic, as `fattn_desc_set_deterministic` does. Makes dQ and the bias and sink gradients repeat bit for bit. All other results always do.
    pub fn deterministic(self, deterministic: bool) -> Result<Self> { self.set(|api, handle| unsafe { (api.desc_set_deterministic)(handle, deterministic.into()) }) }
    /// Sets dropout, as `fattn_desc_set_dropout` does. Drops each attention weight or norm input with probability 0 <= p < 1, and scales the rest by 1 / (1 - p).
    pub fn dropout(self, p: f32) -> Result<Self> { self.set(|api, handle| unsafe { (api.desc_set_dropout)(handle, p) }) }
    /// Sets rotary interleaved, as `fattn_desc_set_rotary_interleaved` does. Rotary pairs channels (2i, 2i + 1) when on, and (i, i + R / 2) when off, the default.
    pub fn rotary_interleaved(self, interleaved: bool) -> Result<Self> { self.set(|api, handle| unsafe { (api.desc_set_rotary_interleaved)(handle, interleaved.into()) }) }
    /// Sets portable, as `fattn_desc_set_portable` does. Uses the schedule that AMD cards use even where the device has its own: mma.sync on Hopper.
    pub fn portable(self, portable: bool) -> Result<Self> { self.set(|api, handle| unsafe { (api.desc_set_portable)(handle, portable.into()) }) }
    /// Sets candidate, as `fattn_desc_set_candidate` does. Forces one of the planner's tile candidates, counted from 0; -1, the default, lets it choose. One past the last is FATTN_UNSUPPORTED.
    pub fn candidate(self, candidate: i32) -> Result<Self> { self.set(|api, handle| unsafe { (api.desc_set_candidate)(handle, candidate) }) }
    /// Describes attention, as `fattn_attention_create` does. `dtype` is f16 or bf16, or f32 on the CPU. Head sizes run from 1 to 256.
    pub fn attention(dtype: Dtype, heads: i64, kv_heads: i64, head_dim: i64) -> Result<Self> { Self::create(|api, handle| unsafe { (api.attention_create)(dtype, heads, kv_heads, head_dim, handle) }) }
    /// Sets bounds, as `fattn_attention_set_bounds` does. Required: the largest call that the plan must serve. `max_tokens` bounds the rows of packed tensors; 0 means `max_sequences` times the length. Bounds size the workspace and guide the choice of tiles.
    pub fn bounds(self, max_sequences: i64, max_query_length: i64, max_key_length: i64, max_tokens: i64) -> Result<Self> { self.set(|api, handle| unsafe { (api.attention_set_bounds)(handle, max_sequences, max_query_length, max_key_length, max_tokens) }) }
    /// Sets value dim, as `fattn_attention_set_value_dim` does. default: head_dim
    pub fn value_dim(self, value_dim: i64) -> Result<Self> { self.set(|api, handle| unsafe { (api.attention_set_value_dim)(handle, value_dim) }) }
    /// Sets scale, as `fattn_attention_set_scale` does. default: head_dim^-0.5
    pub fn scale(self, scale: f32) -> Result<Self> { self.set(|api, handle| unsafe { (api.attention_set_scale)(handle, scale) }) }
    /// Sets causal, as `fattn_attention_set_causal` does. Keeps keys j <= p. It overrides the window's right side.
    pub fn causal(self, causal: bool) -> Result<Self> { self.set(|api, handle| unsafe { (api.attention_set_causal)(handle, causal.into()) }) }
    /// Sets top left, as `fattn_attention_set_top_left` does. Puts query i at p = i, as PyTorch and JAX do, for causal, window, chunk and ALiBi.
    pub fn top_left(self, top_left: bool) -> Result<Self> { self.set(|api, handle| unsafe { (api.attention_set_top_left)(handle, top_left.into()) }) }
    /// Sets window, as `fattn_attention_set_window` does. Keeps p - left <= j <= p + right; -1 leaves a side open.
    pub fn window(self, left: i64, right: i64) -> Result<Self> { self.set(|api, handle| unsafe { (api.attention_set_window)(handle, left, right) }) }
    /// Sets chunk, as `fattn_attention_set_chunk` does. Keeps floor(j / size) == floor(p / size); 0 is off.
    pub fn chunk(self, size: i64) -> Result<Self> { self.set(|api, handle| unsafe { (api.attention_set_chunk)(handle, size) }) }
    /// Sets softcap, as `fattn_attention_set_softcap` does. score = cap * tanh(score / cap); 0 is off.
    pub fn softcap(self, cap: f32) -> Result<Self> { self.set(|api, handle| unsafe { (api.attention_set_softcap)(handle, cap) }) }
    /// Sets splits, as `fattn_attention_set_splits` does. Splits the keys of each sequence into at most this many parts, up to 128. 0, the default, splits by the real lengths. A GPU splits only sequences with few queries: the plan's description says how few.
    pub fn splits(self, splits: i32) -> Result<Self> { self.set(|api, handle| unsafe { (api.attention_set_splits)(handle, splits) }) }
    /// Sets batch invariant, as `fattn_attention_set_batch_invariant` does. A sequence's output bits no longer depend on the rest of the batch or on the plan's bounds.
    pub fn batch_invariant(self, invariant: bool) -> Result<Self> { self.set(|api, handle| unsafe { (api.attention_set_batch_invariant)(handle, invariant.into()) }) }
    /// Describes merge, as `fattn_merge_create` does. `dtype` is that of OUT_PARTS, and of OUT unless declared otherwise.
    pub fn merge(dtype: Dtype, value_dim: i64) -> Result<Self> { Self::create(|api, handle| unsafe { (api.merge_create)(dtype, value_dim, handle) }) }
    /// Describes layer norm, as `fattn_layer_norm_create` does. `hidden_size` runs from 1 to 65536.
    pub fn layer_norm(dtype: Dtype, hidden_size: i64) -> Result<Self> { Self::create(|api, handle| unsafe { (api.layer_norm_create)(dtype, hidden_size, handle) }) }
    /// Describes rms norm, as `fattn_rms_norm_create` does.
    pub fn rms_norm(dtype: Dtype, hidden_size: i64) -> Result<Self> { Self::create(|api, handle| unsafe { (api.rms_norm_create)(dtype, hidden_size, handle) }) }
    /// Sets epsilon, as `fattn_norm_set_epsilon` does. default: 1e-5
    pub fn epsilon(self, epsilon: f32) -> Result<Self> { self.set(|api, handle| unsafe { (api.norm_set_epsilon)(handle, epsilon) }) }
    /// Sets zero centered, as `fattn_norm_set_zero_centered` does. Multiplies by 1 + WEIGHT, as Gemma does.
    pub fn zero_centered(self, zero_centered: bool) -> Result<Self> { self.set(|api, handle| unsafe { (api.norm_set_zero_centered)(handle, zero_centered.into()) }) }
    /// Describes rotary, as `fattn_rotary_create` does. `dtype` is f16, bf16 or f32. `head_dim` runs from 1 to 65536.
    pub fn rotary(dtype: Dtype, head_dim: i64) -> Result<Self> { Self::create(|api, handle| unsafe { (api.rotary_create)(dtype, head_dim, handle) }) }
    /// Sets conjugate, as `fattn_rotary_set_conjugate` does. Turns the other way.
    pub fn conjugate(self, conjugate: bool) -> Result<Self> { self.set(|api, handle| unsafe { (api.rotary_set_conjugate)(handle, conjugate.into()) }) }
}
