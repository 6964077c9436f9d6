// Every operation against values worked out by hand, on the device that FATTN_TEST_DEVICE names, else the CPU.
package fattn

import (
	"errors"
	"io"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
)

var (
	fourRows = []int{1, 4, 1, 64}
	causal   = Attention(BF16, 1, 1, 64).Bounds(1, 4, 4, 0).Causal(true)
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func closeLater[T io.Closer](t testing.TB, closer T) T {
	t.Cleanup(func() { check(closer.Close()) })
	return closer
}

func testDevice(t testing.TB) *Device {
	name, named := os.LookupEnv("FATTN_TEST_DEVICE")
	if !named {
		name = "cpu"
	}
	return closeLater(t, must(Open(name)))
}

func planned(t testing.TB, descriptor Descriptor) *Plan {
	return closeLater(t, must(descriptor.Plan(testDevice(t))))
}

// spread repeats each value over width channels.
func spread(width int, values ...float32) []BFloat16 {
	elements := make([]BFloat16, width*len(values))
	for i := range elements {
		elements[i] = ToBFloat16(values[i/width])
	}
	return elements
}

func rows(values ...float32) []BFloat16 { return spread(64, values...) }
func unwritten(count int) []BFloat16    { return spread(64*count, float32(math.NaN())) }

func expect(t *testing.T, actual, expected []BFloat16) {
	t.Helper()
	for i := range expected {
		got, want := float64(actual[i].Float32()), float64(expected[i].Float32())
		if !(math.Abs(got-want) <= math.Abs(want)/128) {
			t.Fatalf("[%d] is %v, not %v", i, got, want)
		}
	}
}

func expectRefusal(t *testing.T, err error, words string) {
	t.Helper()
	var refusal *Error
	if !errors.As(err, &refusal) || refusal.Status == OK || !strings.Contains(refusal.Message, words) {
		t.Errorf("got %v, not an error with %q", err, words)
	}
}

func TestAttentionAndItsGradients(t *testing.T) {
	plan := planned(t, causal.Tensor(LSE, F32).Backward(true))
	zeros, out, lse := rows(0, 0, 0, 0), unwritten(4), make([]float32, 4)
	forward := []HostTensor{Host(Q, zeros, fourRows...), Host(K, zeros, fourRows...),
		Host(V, rows(0, 1, 2, 3), fourRows...), Host(Out, out, fourRows...), Host(LSE, lse, 1, 1, 4)}
	check(plan.Run(forward...))
	expect(t, out, rows(0, 0.5, 1, 1.5))
	if math.Abs(float64(lse[3])-math.Log(4)) > 1e-5 {
		t.Errorf("LSE is %v", lse)
	}

	dq, dk, dv := unwritten(4), unwritten(4), unwritten(4)
	check(plan.RunBackward(append(forward, Host(Dout, rows(12, 12, 12, 12), fourRows...),
		Host(DQ, dq, fourRows...), Host(DK, dk, fourRows...), Host(DV, dv, fourRows...))...))
	expect(t, dv, rows(25, 13, 7, 3))
	expect(t, dq, zeros)
	expect(t, dk, zeros)
}

func TestDecodeAppendsToAPagedCache(t *testing.T) {
	plan := planned(t, Attention(BF16, 1, 1, 64).Bounds(1, 1, 4, 0).
		Tensor(PageTable, I32).Tensor(SequsedK, I32).Tensor(KNew, BF16).Tensor(VNew, BF16))
	k, v, out := rows(0, 0, 0, 0), rows(99, 99, 1, 2), unwritten(1)
	token, pool := []int{1, 1, 1, 64}, []int{2, 2, 1, 64}
	check(plan.Run(Host(Q, rows(0), token...), Host(KNew, rows(5), token...), Host(VNew, rows(6), token...),
		Host(K, k, pool...), Host(V, v, pool...), Host(Out, out, token...),
		Host(PageTable, []int32{1, 0}, 1, 2), Host(SequsedK, []int32{2}, 1)))
	expect(t, out, rows(3))
	expect(t, k, rows(5, 0, 0, 0))
	expect(t, v, rows(6, 99, 1, 2))
}

func TestMergeWeighsPartsByTheirLSE(t *testing.T) {
	out := unwritten(1)
	check(planned(t, Merge(BF16, 64)).Run(Host(OutParts, rows(4, 8), 2, 1, 1, 64),
		Host(LSEParts, []float32{0, float32(math.Log(3))}, 2, 1, 1), Host(Out, out, 1, 1, 64)))
	expect(t, out, rows(7))
}

func TestNorms(t *testing.T) {
	normalised := func(norm Descriptor) []BFloat16 {
		out := unwritten(1)
		check(planned(t, norm).Run(Host(X, spread(32, 2, 14), 1, 64), Host(Weight, rows(5), 64), Host(Out, out, 1, 64)))
		return out
	}
	expect(t, normalised(LayerNorm(BF16, 64)), spread(32, -5, 5))
	expect(t, normalised(RMSNorm(BF16, 64).Epsilon(1e-6)), spread(32, 1, 7))
}

func TestRotaryTurnsInPlace(t *testing.T) {
	x := spread(32, 0, 1, 2)[31:95] // not aligned
	x[0], x[32] = x[1], x[33]
	check(planned(t, Rotary(BF16, 64)).Run(Host(X, x, 1, 1, 1, 64), Host(Out, x, 1, 1, 1, 64),
		Host(RotaryCos, spread(32, 0), 1, 32), Host(RotarySin, spread(32, 1), 1, 32)))
	expect(t, x, spread(32, -2, 1))
}

func TestDeviceAddressesOnAStream(t *testing.T) {
	device := testDevice(t)
	plan, stream := closeLater(t, must(causal.Plan(device))), closeLater(t, must(device.NewStream()))
	upload := func(elements []BFloat16) *Buffer {
		buffer := closeLater(t, must(device.Allocate(2*len(elements))))
		check(Upload(buffer, elements, stream.Handle()))
		return buffer
	}
	zero, v, out := upload(rows(0)), upload(rows(0, 2, 4, 6)), upload(unwritten(4))
	workspace := closeLater(t, must(device.Allocate(plan.WorkspaceSize(Forward))))
	check(device.Close())

	tensor := func(role Role, buffer *Buffer, strides ...int) Tensor {
		return must(NewTensor(role, BF16, buffer.Address(), fourRows, strides))
	}
	tensors := []Tensor{tensor(Q, zero, 0, 0, 0, 1), tensor(K, v), tensor(V, v), tensor(Out, out)}
	check(plan.Execute(Forward, tensors, workspace.Address(), workspace.Size(), stream.Handle()))
	check(stream.Synchronize())
	result := unwritten(4)
	check(Download(result, out, stream.Handle()))
	expect(t, result, rows(0, 1, 2, 3))
	expectRefusal(t, Download(unwritten(5), out, 0), "only 512")
}

func TestMistakesAreErrors(t *testing.T) {
	plan, values := planned(t, causal), rows(0, 0, 0, 0)
	expectRefusal(t, plan.Run(Host(Q, values[1:], fourRows...)), "255 elements")
	expectRefusal(t, plan.Run(Host(Q, values, -1, -256)), "[-1 -256]")
	expectRefusal(t, plan.Run(Host(Q, values, 1, 1, 1, 1, 4, 64)), "6 axes")
	expectRefusal(t, causal.Splits(1<<32+1).Supported(testDevice(t)), "splits")
	check(plan.Close())
	expectRefusal(t, plan.Run(), "after Close")
}

func TestEachGoroutineGetsItsOwnMessage(t *testing.T) {
	device := testDevice(t)
	var group sync.WaitGroup
	for size := 1000; size < 1032; size++ {
		group.Add(1)
		go func(size int) {
			defer group.Done()
			for i := 0; i < 50; i++ {
				expectRefusal(t, Attention(BF16, 1, 1, size).Supported(device), strconv.Itoa(size))
				runtime.Gosched()
			}
		}(size)
	}
	group.Wait()
}

func TestReports(t *testing.T) {
	target := closeLater(t, must(OpenTarget("gfx942"))).Target()
	if version, info := must(Version()), must(SystemInfo()); version == "" || info[0] != '{' || target != "gfx942" {
		t.Errorf("version %q, target %q, report %q", version, target, info)
	}
}

// An operation on no rows: what remains is the cost of the call.
func BenchmarkExecute(b *testing.B) {
	cpu := closeLater(b, must(Open("cpu")))
	plan := closeLater(b, must(Attention(F16, 1, 1, 64).Bounds(1, 4, 4, 0).Plan(cpu)))
	workspace := closeLater(b, must(cpu.Allocate(plan.WorkspaceSize(Forward))))
	var tensors []Tensor
	for _, role := range []Role{Q, K, V, Out} {
		tensors = append(tensors, must(NewTensor(role, F16, 0, []int{0, 4, 1, 64}, nil)))
	}
	b.ReportAllocs()
	b.ResetTimer()
	for i := 0; i < b.N; i++ {
		check(plan.Execute(Forward, tensors, workspace.Address(), workspace.Size(), 0))
	}
}
