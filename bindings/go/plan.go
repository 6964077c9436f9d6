package fattn

// #include "abi.h"
import "C"

import (
	"runtime"
	"slices"
	"unsafe"
)

// Descriptor holds what is fixed over many calls. Start from an operation, such as [Attention], and chain setters.
// It is a plain value that needs no closing: [Descriptor.Plan] and [Descriptor.Supported] report its mistakes.
type Descriptor struct{ steps []func(*handle) status }

func (d Descriptor) then(step func(*handle) status) Descriptor {
	return Descriptor{append(slices.Clip(d.steps), step)}
}

func (d Descriptor) with(use func(handle) status) status {
	var h handle
	defer func() { C.desc_destroy_(h) }()
	for _, step := range d.steps {
		if code := step(&h); Status(code) != OK {
			return code
		}
	}
	return use(h)
}

// Supported is nil if device can run the operation, else the reason. It compiles nothing.
func (d Descriptor) Supported(device *Device) error {
	return device.call(func(device handle) status {
		return d.with(func(h handle) status { return C.supported_(device, h) })
	})
}

// Plan compiles, or loads from the disk cache, every kernel that a call within the bounds may need.
func (d Descriptor) Plan(device *Device) (*Plan, error) {
	plan, err := device.create(func(device handle, plan *handle) status {
		return d.with(func(h handle) status { return C.plan_create_(device, h, plan) })
	})
	if err != nil {
		return nil, err
	}
	sizes := [2]int{int(C.plan_workspace_size_(plan.handle)), int(C.plan_backward_workspace_size_(plan.handle))}
	return &Plan{plan, C.GoString(C.plan_describe_(plan.handle)), sizes, device.name == "cpu"}, nil
}

// Pass is a direction through an operation.
type Pass int

const (
	Forward  Pass = iota // from inputs to outputs
	Backward             // to gradients; needs [Descriptor.Backward]
)

func (p Pass) writes(role Role, appends bool) bool {
	if p == Backward {
		return slices.Contains(writtenBackward, role)
	}
	return slices.Contains(writtenForward, role) || appends && slices.Contains(writtenByAppend, role)
}

// Plan is an operation that is ready to run.
type Plan struct {
	resource
	description    string
	workspaceSizes [2]int
	onCPU          bool
}

// String is what the planner chose.
func (p *Plan) String() string { return p.description }

// WorkspaceSize is the bytes of device memory that one call of [Plan.Execute] needs.
func (p *Plan) WorkspaceSize(pass Pass) int { return p.workspaceSizes[pass] }

// Close destroys the plan. Work already queued stays valid.
func (p *Plan) Close() error {
	return p.close(func(handle) status {
		C.plan_destroy_(p.handle)
		return 0
	})
}

// Execute queues the operation on stream, a hipStream_t or CUstream, or 0 for the default one. It does not wait.
// The tensors and the workspace are memory of the plan's device, and must stay allocated until the work is done.
func (p *Plan) Execute(pass Pass, tensors []Tensor, workspace uintptr, workspaceSize int, stream uintptr) error {
	first, count, size := unsafe.SliceData(tensors), C.size_t(len(tensors)), C.size_t(max(workspaceSize, 0))
	return p.call(func(handle) status {
		if pass == Backward {
			return C.execute_backward_(p.handle, unsafe.Pointer(first), count, handle(workspace), size, handle(stream))
		}
		return C.execute_(p.handle, unsafe.Pointer(first), count, handle(workspace), size, handle(stream))
	})
}

// Run runs the forward pass on slices and waits for it. A GPU gets copies; the CPU works in place.
func (p *Plan) Run(tensors ...HostTensor) error { return p.run(Forward, tensors) }

// RunBackward is as [Plan.Run], for the backward pass.
func (p *Plan) RunBackward(tensors ...HostTensor) error { return p.run(Backward, tensors) }

func (p *Plan) run(pass Pass, hosts []HostTensor) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	tensors, staged := make([]Tensor, len(hosts)), make([]*Buffer, len(hosts))
	appends := false
	for i, host := range hosts {
		if host.err != nil {
			return host.err
		}
		tensors[i] = host.tensor
		tensors[i].data = pin(&pinner, host.bytes)
		role := Role(host.tensor.role)
		appends = appends || role == KNew
		if role == RNGStateHost || p.onCPU && tensors[i].data%16 == 0 {
			continue
		}
		buffer, err := p.allocate(len(host.bytes))
		if err != nil {
			return err
		}
		defer buffer.Close()
		if err := buffer.copy(host.bytes, true, 0); err != nil {
			return err
		}
		staged[i], tensors[i].data = buffer, buffer.Address()
	}
	if err := p.executeAndWait(pass, tensors); err != nil {
		return err
	}
	for i, buffer := range staged {
		if buffer != nil && pass.writes(Role(tensors[i].role), appends) {
			if err := buffer.copy(hosts[i].bytes, false, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Plan) executeAndWait(pass Pass, tensors []Tensor) error {
	workspace, err := p.allocate(p.WorkspaceSize(pass))
	if err != nil {
		return err
	}
	defer workspace.Close()
	if err := p.Execute(pass, tensors, workspace.Address(), workspace.Size(), 0); err != nil {
		return err
	}
	return p.synchronize(0)
}
