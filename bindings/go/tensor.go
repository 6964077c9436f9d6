package fattn

import (
	"math"
	"math/bits"
	"unsafe"
)

// The bits of the types that Go lacks.
type (
	Float16        uint16
	BFloat16       uint16
	Float8E4M3FN   uint8
	Float8E4M3FNUZ uint8
	Float8E5M2     uint8
)

// ToBFloat16 rounds to nearest even.
func ToBFloat16(value float32) BFloat16 {
	if math.IsNaN(float64(value)) {
		return 0x7fc0
	}
	word := math.Float32bits(value)
	return BFloat16((word + 0x7fff + word>>16&1) >> 16)
}

// Float32 is exact.
func (b BFloat16) Float32() float32 { return math.Float32frombits(uint32(b) << 16) }

// Element is a type that tensors can hold.
type Element interface {
	Float16 | BFloat16 | float32 | Float8E4M3FN | Float8E4M3FNUZ | Float8E5M2 | int32 | int64 | bool
}

var dtypes = map[any]Dtype{
	Float16(0): F16, BFloat16(0): BF16, float32(0): F32, int32(0): I32, int64(0): I64, false: Bool,
	Float8E4M3FN(0): F8E4M3FN, Float8E4M3FNUZ(0): F8E4M3FNUZ, Float8E5M2(0): F8E5M2,
}

func bytesOf[T Element](elements []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*int(unsafe.Sizeof(*new(T))))
}

// NewTensor names memory of a device. Strides count elements; nil means dense, with the last axis contiguous.
func NewTensor(role Role, dtype Dtype, address uintptr, shape, strides []int) (Tensor, error) {
	if len(shape) > maxRank {
		return Tensor{}, invalid("shape %v has %d axes, but a tensor has at most %d", shape, len(shape), maxRank)
	}
	if strides != nil && len(strides) != len(shape) {
		return Tensor{}, invalid("strides %v do not match shape %v", strides, shape)
	}
	tensor := Tensor{data: address, role: int32(role), dtype: int32(dtype), rank: int64(len(shape))}
	for axis, dense := len(shape)-1, 1; axis >= 0; axis, dense = axis-1, dense*shape[axis] {
		tensor.shape[axis], tensor.strides[axis] = int64(shape[axis]), int64(dense)
		if strides != nil {
			tensor.strides[axis] = int64(strides[axis])
		}
	}
	return tensor, nil
}

// HostTensor is a slice with a role and a dense shape, for [Plan.Run].
type HostTensor struct {
	tensor Tensor
	bytes  []byte
	err    error
}

// Host gives elements a role and a shape. [Plan.Run] reports a shape that does not match them.
func Host[T Element](role Role, elements []T, shape ...int) HostTensor {
	if !holdsExactly(shape, len(elements)) {
		return HostTensor{err: invalid("a slice of %d elements cannot have shape %v", len(elements), shape)}
	}
	tensor, err := NewTensor(role, dtypes[*new(T)], 0, shape, nil)
	return HostTensor{tensor, bytesOf(elements), err}
}

func holdsExactly(shape []int, length int) bool {
	count := uint(1)
	for _, size := range shape {
		var overflow uint
		if overflow, count = bits.Mul(count, uint(size)); size < 0 || overflow != 0 {
			return false
		}
	}
	return count == uint(length)
}
