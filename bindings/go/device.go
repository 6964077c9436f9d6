package fattn

// #include "abi.h"
import "C"

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// openDevice stays open until the Device and all its plans, buffers and streams are closed.
type openDevice struct {
	handle handle
	users  atomic.Int64
}

// resource is an object of the library and a share in its device. Once closed it has no device.
type resource struct {
	device *openDevice
	handle handle
}

func (d *openDevice) share(h handle) resource {
	d.users.Add(1)
	return resource{d, h}
}

func (r *resource) call(function func(device handle) status) error {
	if r.device == nil {
		return invalid("use after Close")
	}
	return call(func() status { return function(r.device.handle) })
}

func (r *resource) create(function func(device handle, created *handle) status) (resource, error) {
	var created handle
	if err := r.call(func(device handle) status { return function(device, &created) }); err != nil {
		return resource{}, err
	}
	return r.device.share(created), nil
}

func (r *resource) close(destroy func(device handle) status) error {
	if r.device == nil {
		return nil
	}
	err := r.call(destroy)
	if r.device.users.Add(-1) == 0 {
		C.device_close_(r.device.handle)
	}
	*r = resource{}
	return err
}

func (r *resource) synchronize(stream uintptr) error {
	return r.call(func(device handle) status { return C.stream_synchronize_(device, handle(stream)) })
}

// Device is a GPU or the CPU. It may be closed before its plans, buffers and streams.
type Device struct {
	resource
	name, target string
}

func open(name string, function func(*C.char, *handle) status) (*Device, error) {
	var h handle
	if err := callWithText(name, func(name *C.char) status { return function(name, &h) }); err != nil {
		return nil, err
	}
	return &Device{(&openDevice{handle: h}).share(h), C.GoString(C.device_name_(h)), C.GoString(C.device_target_(h))}, nil
}

// Best opens the first GPU, else the CPU.
func Best() (*Device, error) {
	return open("", func(_ *C.char, h *handle) status { return C.device_open_(nil, h) })
}

// Open opens "hip:N", "cuda:N" or "cpu".
func Open(name string) (*Device, error) {
	return open(name, func(name *C.char, h *handle) status { return C.device_open_(name, h) })
}

// OpenTarget opens a compilation target such as "gfx942". Planning for it needs no GPU and fills the disk cache.
func OpenTarget(target string) (*Device, error) {
	return open(target, func(target *C.char, h *handle) status { return C.device_open_target_(target, h) })
}

// Name is, for example, "hip:0".
func (d *Device) Name() string { return d.name }

// Target is, for example, "gfx942".
func (d *Device) Target() string { return d.target }

// Close releases the device. Closing anything twice does nothing.
func (d *Device) Close() error { return d.close(func(handle) status { return 0 }) }

// Buffer is memory of a device.
type Buffer struct {
	resource
	size int
}

// Allocate returns size bytes, which may hold anything.
func (d *Device) Allocate(size int) (*Buffer, error) { return d.allocate(size) }

func (r *resource) allocate(size int) (*Buffer, error) {
	if size < 0 {
		return nil, invalid("a buffer cannot have %d bytes", size)
	}
	memory, err := r.create(func(device handle, h *handle) status { return C.malloc_(device, C.size_t(size), h) })
	if err != nil {
		return nil, err
	}
	return &Buffer{memory, size}, nil
}

// Address is that of the memory on the device.
func (b *Buffer) Address() uintptr { return uintptr(b.handle) }

// Size is in bytes.
func (b *Buffer) Size() int { return b.size }

// Close frees the memory.
func (b *Buffer) Close() error {
	return b.close(func(device handle) status { return C.free_(device, b.handle) })
}

// Upload copies elements to the start of a buffer, in order on stream (0 is the default one), and waits.
func Upload[T Element](to *Buffer, elements []T, stream uintptr) error {
	return to.copy(bytesOf(elements), true, stream)
}

// Download copies the start of a buffer to elements, in order on stream, and waits.
func Download[T Element](elements []T, from *Buffer, stream uintptr) error {
	return from.copy(bytesOf(elements), false, stream)
}

func (b *Buffer) copy(bytes []byte, toDevice bool, stream uintptr) error {
	if len(bytes) > b.size {
		return invalid("the slice has %d bytes, but the buffer only %d", len(bytes), b.size)
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	host, size := handle(pin(&pinner, bytes)), C.size_t(len(bytes))
	return b.call(func(device handle) status {
		if toDevice {
			return C.copy_to_device_(device, b.handle, host, size, handle(stream))
		}
		return C.copy_to_host_(device, host, b.handle, size, handle(stream))
	})
}

// pin gives an address that C may use until Unpin, as cgo's rules for pointers require.
func pin(pinner *runtime.Pinner, bytes []byte) uintptr {
	if len(bytes) == 0 {
		return 0
	}
	pinner.Pin(&bytes[0])
	return uintptr(unsafe.Pointer(&bytes[0]))
}

// Stream is a queue of work on a device.
type Stream struct{ resource }

// NewStream creates a stream.
func (d *Device) NewStream() (*Stream, error) {
	stream, err := d.create(func(device handle, h *handle) status { return C.stream_create_(device, h) })
	if err != nil {
		return nil, err
	}
	return &Stream{stream}, nil
}

// Handle is the hipStream_t or CUstream.
func (s *Stream) Handle() uintptr { return uintptr(s.handle) }

// Synchronize waits for the work queued so far.
func (s *Stream) Synchronize() error { return s.synchronize(s.Handle()) }

// Close destroys the stream.
func (s *Stream) Close() error {
	return s.close(func(device handle) status { return C.stream_destroy_(device, s.handle) })
}
