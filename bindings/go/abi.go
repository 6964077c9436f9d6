// Code generated from include/fattn.h by tools/abi/update.py. DO NOT EDIT.

package fattn

// #include "abi.h"
// void* fattn_go_symbols[52];
import "C"

const abiVersion = 1
const maxRank = 5
const soname = "libfattn.so.0"

// Status is a value of fattn_status.
type Status int32

const (
	// OK is FATTN_OK.
	OK Status = 0
	// InvalidArgument is FATTN_INVALID_ARGUMENT.
	InvalidArgument Status = 1
	// Unsupported is FATTN_UNSUPPORTED. well formed, but not available on this device or in this combination
	Unsupported Status = 2
	// NoDevice is FATTN_NO_DEVICE.
	NoDevice Status = 3
	// NoCompiler is FATTN_NO_COMPILER. hipRTC or NVRTC is missing, or too old for the target
	NoCompiler Status = 4
	// CompileFailed is FATTN_COMPILE_FAILED.
	CompileFailed Status = 5
	// OutOfMemory is FATTN_OUT_OF_MEMORY.
	OutOfMemory Status = 6
	// DeviceError is FATTN_DEVICE_ERROR.
	DeviceError Status = 7
	// InternalError is FATTN_INTERNAL_ERROR.
	InternalError Status = 8
)

// Dtype is a value of fattn_dtype.
type Dtype int32

const (
	// F16 is FATTN_F16.
	F16 Dtype = 1
	// BF16 is FATTN_BF16.
	BF16 Dtype = 2
	// F32 is FATTN_F32.
	F32 Dtype = 3
	// F8E4M3FN is FATTN_F8_E4M3FN.
	F8E4M3FN Dtype = 4
	// F8E4M3FNUZ is FATTN_F8_E4M3FNUZ.
	F8E4M3FNUZ Dtype = 5
	// F8E5M2 is FATTN_F8_E5M2.
	F8E5M2 Dtype = 6
	// I32 is FATTN_I32.
	I32 Dtype = 7
	// I64 is FATTN_I64.
	I64 Dtype = 8
	// Bool is FATTN_BOOL. one byte, 0 is false
	Bool Dtype = 9
)

// Role is a value of fattn_role.
type Role int32

const (
	// Q is FATTN_Q. (queries, H, D)
	Q Role = 0
	// K is FATTN_K. (keys, Hk, D); paged: (pages, page size, Hk, D). May be declared fp8 with V
	K Role = 1
	// V is FATTN_V. as K, with Dv
	V Role = 2
	// Out is FATTN_OUT. (queries, H, Dv). May be declared f32
	Out Role = 3
	// LSE is FATTN_LSE. Optional: f32 (B, H, Sq) or (H, Tq): natural log of the softmax denominator
	LSE Role = 4
	// CuSeqlensQ is FATTN_CU_SEQLENS_Q. Optional: i32 (B + 1): first row of each sequence. Rows of no sequence are not touched
	CuSeqlensQ Role = 5
	// CuSeqlensK is FATTN_CU_SEQLENS_K. Optional: i32 (B + 1)
	CuSeqlensK Role = 6
	// SequsedQ is FATTN_SEQUSED_Q. Optional: i32 (B): rows in use. The rest of the slot gets output 0 and LSE -inf
	SequsedQ Role = 7
	// SequsedK is FATTN_SEQUSED_K. Optional: i32 (B): keys in use, before any append. Never written
	SequsedK Role = 8
	// Bias is FATTN_BIAS. Optional: the input type or f32 (B*, H*, Sq*, Sk*), by position within the sequence. Added after scale and softcap; -1e6 or lower hides the key
	Bias Role = 9
	// Mask is FATTN_MASK. Optional: bool, shaped as BIAS: false hides the key
	Mask Role = 10
	// SegmentIDsQ is FATTN_SEGMENT_IDS_Q. Optional: i32 (queries): a query sees the keys with its id
	SegmentIDsQ Role = 11
	// SegmentIDsK is FATTN_SEGMENT_IDS_K. Optional: i32 (keys); for a cache, (B, longest key) by position within the sequence
	SegmentIDsK Role = 12
	// AlibiSlopes is FATTN_ALIBI_SLOPES. Optional: f32 (H) or (B*, H): subtracts slope * |query position - key position|
	AlibiSlopes Role = 13
	// Sinks is FATTN_SINKS. Optional: f32 (H): a logit that joins the denominator and has no value
	Sinks Role = 14
	// PageTable is FATTN_PAGE_TABLE. Optional: i32 (B, pages a sequence): key t is slot t % size of page [b, t / size]
	PageTable Role = 20
	// CacheBatchIndex is FATTN_CACHE_BATCH_INDEX. Optional: i32 (B): the row of the cache, or of the page table, of each sequence
	CacheBatchIndex Role = 21
	// CacheLeftpad is FATTN_CACHE_LEFTPAD. Optional: i32 (B): the first live key. SEQUSED_K and rotary positions include it
	CacheLeftpad Role = 22
	// KNew is FATTN_K_NEW. Optional: (B, Sn, Hk, D) or (Tn, Hk, D): stored at SEQUSED_K, then attended
	KNew Role = 23
	// VNew is FATTN_V_NEW. Optional: as K_NEW, with Dv
	VNew Role = 24
	// CuSeqlensNew is FATTN_CU_SEQLENS_NEW. Optional: i32 (B + 1): K_NEW and V_NEW are packed
	CuSeqlensNew Role = 25
	// KDescale is FATTN_K_DESCALE. Optional: f32 (B*, Hk*): an fp8 key is its stored value times this
	KDescale Role = 26
	// VDescale is FATTN_V_DESCALE. Optional: f32 (B*, Hk*)
	VDescale Role = 27
	// RotaryCos is FATTN_ROTARY_COS. Optional: the input type or f32 (positions, R / 2); channels from R on pass through
	RotaryCos Role = 30
	// RotarySin is FATTN_ROTARY_SIN. Optional: as ROTARY_COS
	RotarySin Role = 31
	// RotaryOffsets is FATTN_ROTARY_OFFSETS. Optional: i32 (B*): the base. Default: SEQUSED_K in attention, else 0
	RotaryOffsets Role = 32
	// RNGState is FATTN_RNG_STATE. Optional: i64 (2) on the device: seed, offset. Read when the kernel runs
	RNGState Role = 35
	// RNGStateHost is FATTN_RNG_STATE_HOST. Optional: i64 (2) in host memory, read during the call
	RNGStateHost Role = 36
	// DropoutMask is FATTN_DROPOUT_MASK. Optional: bool output, true where kept: (B, H, Sq, Sk), or shaped as X in a norm
	DropoutMask Role = 37
	// Dout is FATTN_DOUT. as OUT
	Dout Role = 40
	// DQ is FATTN_DQ. as Q
	DQ Role = 41
	// DK is FATTN_DK. as K
	DK Role = 42
	// DV is FATTN_DV. as V
	DV Role = 43
	// DLSE is FATTN_DLSE. Optional: as LSE: its incoming gradient
	DLSE Role = 44
	// Dbias is FATTN_DBIAS. Optional: f32, shaped as BIAS: summed over the axes of size 1
	Dbias Role = 45
	// Dsinks is FATTN_DSINKS. Optional: as SINKS
	Dsinks Role = 46
	// OutParts is FATTN_OUT_PARTS. (parts, rows, H, Dv)
	OutParts Role = 50
	// LSEParts is FATTN_LSE_PARTS. f32 (parts, rows, H). A part whose LSE is infinite is empty, whatever it holds
	LSEParts Role = 51
	// X is FATTN_X. norm: (rows, N); rotary: (queries, H, D). OUT has the same shape
	X Role = 60
	// Weight is FATTN_WEIGHT. (N)
	Weight Role = 61
	// Residual is FATTN_RESIDUAL. Optional: (rows, N)
	Residual Role = 62
	// ResidualOut is FATTN_RESIDUAL_OUT. Optional: (rows, N): receives the sum that is normalised
	ResidualOut Role = 63
	// RowScale is FATTN_ROW_SCALE. Optional: (rows)
	RowScale Role = 64
	// X1 is FATTN_X1. Optional: as X, type too: the second input of a parallel block
	X1 Role = 65
	// Weight1 is FATTN_WEIGHT1. Optional: as WEIGHT, type too: a second output of the same normalised row
	Weight1 Role = 66
	// Bias1 is FATTN_BIAS1. Optional: as BIAS, with WEIGHT1
	Bias1 Role = 67
	// Out1 is FATTN_OUT1. as OUT, with WEIGHT1
	Out1 Role = 68
	// DropoutMask1 is FATTN_DROPOUT_MASK1. Optional: as DROPOUT_MASK, for X1
	DropoutMask1 Role = 69
	// DX is FATTN_DX.
	DX Role = 70
	// DX1 is FATTN_DX1.
	DX1 Role = 71
	// Dweight is FATTN_DWEIGHT. DBIAS likewise. These two, DWEIGHT1 and DBIAS1 may be declared another type
	Dweight Role = 72
	// Dweight1 is FATTN_DWEIGHT1.
	Dweight1 Role = 73
	// Dbias1 is FATTN_DBIAS1.
	Dbias1 Role = 74
	// Dout1 is FATTN_DOUT1.
	Dout1 Role = 75
	// Dresidual is FATTN_DRESIDUAL. Optional: written. With no dropout and no ROW_SCALE it equals DX
	Dresidual Role = 76
	// DresidualOut is FATTN_DRESIDUAL_OUT. Optional: read
	DresidualOut Role = 77
)

var writtenForward = []Role{Out, LSE, DropoutMask, ResidualOut, Out1, DropoutMask1}
var writtenByAppend = []Role{K, V}
var writtenBackward = []Role{DQ, DK, DV, Dbias, Dsinks, DX, DX1, Dweight, Dweight1, Dbias1, Dresidual}

// Tensor names memory of a device. It is laid out as fattn_tensor.
type Tensor struct {
	data    uintptr
	role    int32
	dtype   int32
	rank    int64
	shape   [5]int64
	strides [5]int64
}

var symbolNames = []string{
	"fattn_abi_version",
	"fattn_version",
	"fattn_last_error",
	"fattn_device_open",
	"fattn_device_open_target",
	"fattn_device_close",
	"fattn_device_name",
	"fattn_device_target",
	"fattn_system_info",
	"fattn_add_compiler_folder",
	"fattn_malloc",
	"fattn_free",
	"fattn_copy_to_device",
	"fattn_copy_to_host",
	"fattn_stream_create",
	"fattn_stream_destroy",
	"fattn_stream_synchronize",
	"fattn_desc_destroy",
	"fattn_desc_set_tensor",
	"fattn_desc_set_aligned",
	"fattn_desc_set_backward",
	"fattn_desc_set_deterministic",
	"fattn_desc_set_dropout",
	"fattn_desc_set_rotary_interleaved",
	"fattn_desc_set_portable",
	"fattn_desc_set_candidate",
	"fattn_attention_create",
	"fattn_attention_set_bounds",
	"fattn_attention_set_value_dim",
	"fattn_attention_set_scale",
	"fattn_attention_set_causal",
	"fattn_attention_set_top_left",
	"fattn_attention_set_window",
	"fattn_attention_set_chunk",
	"fattn_attention_set_softcap",
	"fattn_attention_set_splits",
	"fattn_attention_set_batch_invariant",
	"fattn_merge_create",
	"fattn_layer_norm_create",
	"fattn_rms_norm_create",
	"fattn_norm_set_epsilon",
	"fattn_norm_set_zero_centered",
	"fattn_rotary_create",
	"fattn_rotary_set_conjugate",
	"fattn_supported",
	"fattn_plan_create",
	"fattn_plan_destroy",
	"fattn_plan_describe",
	"fattn_plan_workspace_size",
	"fattn_plan_backward_workspace_size",
	"fattn_execute",
	"fattn_execute_backward",
}

// Tensor sets tensor, as `fattn_desc_set_tensor` does. Declares an optional tensor, or changes the type of a required one.
func (d Descriptor) Tensor(role Role, dtype Dtype) Descriptor {
	return d.then(func(h *handle) status {
		return C.desc_set_tensor_(*h, C.int32_t(role), C.int32_t(dtype))
	})
}

// Aligned sets aligned, as `fattn_desc_set_aligned` does. On by default: the promise that every tensor with a head or hidden axis has stride 1 on it, and an address and other strides that are multiples of 16 bytes. Execute refuses a broken promise. Off, or where a row's size is no multiple of 16 bytes, any layout works, more slowly.
func (d Descriptor) Aligned(aligned bool) Descriptor {
	return d.then(func(h *handle) status {
		return C.desc_set_aligned_(*h, flag(aligned))
	})
}

// Backward sets backward, as `fattn_desc_set_backward` does. Also plans fattn_execute_backward.
func (d Descriptor) Backward(backward bool) Descriptor {
	return d.then(func(h *handle) status {
		return C.desc_set_backward_(*h, flag(backward))
	})
}

// Deterministic sets deterministic, as `fattn_desc_set_deterministic` does. Makes dQ and the bias and sink gradients repeat bit for bit. All other results always do.
func (d Descriptor) Deterministic(deterministic bool) Descriptor {
	return d.then(func(h *handle) status {
		return C.desc_set_deterministic_(*h, flag(deterministic))
	})
}

// Dropout sets dropout, as `fattn_desc_set_dropout` does. Drops each attention weight or norm input with probability 0 <= p < 1, and scales the rest by 1 / (1 - p).
func (d Descriptor) Dropout(p float32) Descriptor {
	return d.then(func(h *handle) status {
		return C.desc_set_dropout_(*h, C.float(p))
	})
}

// RotaryInterleaved sets rotary interleaved, as `fattn_desc_set_rotary_interleaved` does. Rotary pairs channels (2i, 2i + 1) when on, and (i, i + R / 2) when off, the default.
func (d Descriptor) RotaryInterleaved(interleaved bool) Descriptor {
	return d.then(func(h *handle) status {
		return C.desc_set_rotary_interleaved_(*h, flag(interleaved))
	})
}

// Portable sets portable, as `fattn_desc_set_portable` does. Uses the schedule that AMD cards use even where the device has its own: mma.sync on Hopper.
func (d Descriptor) Portable(portable bool) Descriptor {
	return d.then(func(h *handle) status {
		return C.desc_set_portable_(*h, flag(portable))
	})
}

// Candidate sets candidate, as `fattn_desc_set_candidate` does. Forces one of the planner's tile candidates, counted from 0; -1, the default, lets it choose. One past the last is FATTN_UNSUPPORTED.
func (d Descriptor) Candidate(candidate int) Descriptor {
	return d.then(func(h *handle) status {
		return C.desc_set_candidate_(*h, saturate(candidate))
	})
}

// Attention describes attention, as `fattn_attention_create` does. `dtype` is f16 or bf16, or f32 on the CPU. Head sizes run from 1 to 256.
func Attention(dtype Dtype, heads int, kvHeads int, headDim int) Descriptor {
	return Descriptor{}.then(func(h *handle) status {
		return C.attention_create_(C.int32_t(dtype), C.int64_t(heads), C.int64_t(kvHeads), C.int64_t(headDim), h)
	})
}

// Bounds sets bounds, as `fattn_attention_set_bounds` does. Required: the largest call that the plan must serve. `max_tokens` bounds the rows of packed tensors; 0 means `max_sequences` times the length. Bounds size the workspace and guide the choice of tiles.
func (d Descriptor) Bounds(maxSequences int, maxQueryLength int, maxKeyLength int, maxTokens int) Descriptor {
	return d.then(func(h *handle) status {
		return C.attention_set_bounds_(*h, C.int64_t(maxSequences), C.int64_t(maxQueryLength), C.int64_t(maxKeyLength), C.int64_t(maxTokens))
	})
}

// ValueDim sets value dim, as `fattn_attention_set_value_dim` does. default: head_dim
func (d Descriptor) ValueDim(valueDim int) Descriptor {
	return d.then(func(h *handle) status {
		return C.attention_set_value_dim_(*h, C.int64_t(valueDim))
	})
}

// Scale sets scale, as `fattn_attention_set_scale` does. default: head_dim^-0.5
func (d Descriptor) Scale(scale float32) Descriptor {
	return d.then(func(h *handle) status {
		return C.attention_set_scale_(*h, C.float(scale))
	})
}

// Causal sets causal, as `fattn_attention_set_causal` does. Keeps keys j <= p. It overrides the window's right side.
func (d Descriptor) Causal(causal bool) Descriptor {
	return d.then(func(h *handle) status {
		return C.attention_set_causal_(*h, flag(causal))
	})
}

// TopLeft sets top left, as `fattn_attention_set_top_left` does. Puts query i at p = i, as PyTorch and JAX do, for causal, window, chunk and ALiBi.
func (d Descriptor) TopLeft(topLeft bool) Descriptor {
	return d.then(func(h *handle) status {
		return C.attention_set_top_left_(*h, flag(topLeft))
	})
}

// Window sets window, as `fattn_attention_set_window` does. Keeps p - left <= j <= p + right; -1 leaves a side open.
func (d Descriptor) Window(left int, right int) Descriptor {
	return d.then(func(h *handle) status {
		return C.attention_set_window_(*h, C.int64_t(left), C.int64_t(right))
	})
}

// Chunk sets chunk, as `fattn_attention_set_chunk` does. Keeps floor(j / size) == floor(p / size); 0 is off.
func (d Descriptor) Chunk(size int) Descriptor {
	return d.then(func(h *handle) status {
		return C.attention_set_chunk_(*h, C.int64_t(size))
	})
}

// Softcap sets softcap, as `fattn_attention_set_softcap` does. score = cap * tanh(score / cap); 0 is off.
func (d Descriptor) Softcap(cap float32) Descriptor {
	return d.then(func(h *handle) status {
		return C.attention_set_softcap_(*h, C.float(cap))
	})
}

// Splits sets splits, as `fattn_attention_set_splits` does. Splits the keys of each sequence into at most this many parts, up to 128. 0, the default, splits by the real lengths. A GPU splits only sequences with few queries: the plan's description says how few.
func (d Descriptor) Splits(splits int) Descriptor {
	return d.then(func(h *handle) status {
		return C.attention_set_splits_(*h, saturate(splits))
	})
}

// BatchInvariant sets batch invariant, as `fattn_attention_set_batch_invariant` does. A sequence's output bits no longer depend on the rest of the batch or on the plan's bounds.
func (d Descriptor) BatchInvariant(invariant bool) Descriptor {
	return d.then(func(h *handle) status {
		return C.attention_set_batch_invariant_(*h, flag(invariant))
	})
}

// Merge describes merge, as `fattn_merge_create` does. `dtype` is that of OUT_PARTS, and of OUT unless declared otherwise.
func Merge(dtype Dtype, valueDim int) Descriptor {
	return Descriptor{}.then(func(h *handle) status {
		return C.merge_create_(C.int32_t(dtype), C.int64_t(valueDim), h)
	})
}

// LayerNorm describes layer norm, as `fattn_layer_norm_create` does. `hidden_size` runs from 1 to 65536.
func LayerNorm(dtype Dtype, hiddenSize int) Descriptor {
	return Descriptor{}.then(func(h *handle) status {
		return C.layer_norm_create_(C.int32_t(dtype), C.int64_t(hiddenSize), h)
	})
}

// RMSNorm describes rms norm, as `fattn_rms_norm_create` does.
func RMSNorm(dtype Dtype, hiddenSize int) Descriptor {
	return Descriptor{}.then(func(h *handle) status {
		return C.rms_norm_create_(C.int32_t(dtype), C.int64_t(hiddenSize), h)
	})
}

// Epsilon sets epsilon, as `fattn_norm_set_epsilon` does. default: 1e-5
func (d Descriptor) Epsilon(epsilon float32) Descriptor {
	return d.then(func(h *handle) status {
		return C.norm_set_epsilon_(*h, C.float(epsilon))
	})
}

// ZeroCentered sets zero centered, as `fattn_norm_set_zero_centered` does. Multiplies by 1 + WEIGHT, as Gemma does.
func (d Descriptor) ZeroCentered(zeroCentered bool) Descriptor {
	return d.then(func(h *handle) status {
		return C.norm_set_zero_centered_(*h, flag(zeroCentered))
	})
}

// Rotary describes rotary, as `fattn_rotary_create` does. `dtype` is f16, bf16 or f32. `head_dim` runs from 1 to 65536.
func Rotary(dtype Dtype, headDim int) Descriptor {
	return Descriptor{}.then(func(h *handle) status {
		return C.rotary_create_(C.int32_t(dtype), C.int64_t(headDim), h)
	})
}

// Conjugate sets conjugate, as `fattn_rotary_set_conjugate` does. Turns the other way.
func (d Descriptor) Conjugate(conjugate bool) Descriptor {
	return d.then(func(h *handle) status {
		return C.rotary_set_conjugate_(*h, flag(conjugate))
	})
}
