// Package fattn binds libfattn, FlashAttention for AMD GPUs.
//
// Open a [Device], describe an operation such as [Attention], and make a [Plan]. [Plan.Run] takes slices;
// [Plan.Execute] takes device addresses and a stream. fattn.h states what each tensor must be.
//
// The library is loaded at the first use, from FATTN_LIBRARY if that is set, else from the loader's path.
// Devices, plans, buffers and streams may be shared between goroutines, but not closed while in use.
package fattn

// #cgo LDFLAGS: -ldl
// #include <dlfcn.h>
// #include "abi.h"
import "C"

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"strings"
	"sync"
	"unsafe"
)

type (
	handle = C.uintptr_t
	status = C.int32_t
)

// Error is why a call failed. A library that cannot be loaded gives [Unsupported].
type Error struct {
	Status  Status
	Message string // names the argument, its value and what would work
}

func (e *Error) Error() string { return "fattn: " + e.Message }

func invalid(format string, arguments ...any) error {
	return &Error{InvalidArgument, fmt.Sprintf(format, arguments...)}
}

func unusable(reason string) error {
	return &Error{Unsupported, fmt.Sprintf("cannot use libfattn: %s. Set FATTN_LIBRARY to the path of %s", reason, soname)}
}

var load = sync.OnceValue(func() error {
	runtime.LockOSThread() // dlerror is per thread
	defer runtime.UnlockOSThread()
	path := os.Getenv("FATTN_LIBRARY")
	if path == "" {
		path = soname
	}
	library := C.dlopen(cString(path), C.RTLD_NOW)
	if library == nil {
		return unusable(C.GoString(C.dlerror()))
	}
	for index, name := range symbolNames {
		C.fattn_go_symbols[index] = C.dlsym(library, cString(name))
		if C.fattn_go_symbols[index] == nil {
			return unusable(C.GoString(C.dlerror()))
		}
		if name == "fattn_abi_version" && C.abi_version_() != abiVersion {
			return unusable(fmt.Sprintf("it has ABI version %d, and this module needs %d", C.abi_version_(), abiVersion))
		}
	}
	return nil
})

// call keeps the goroutine on one thread until it has read that thread's message.
func call(function func() status) error {
	if err := load(); err != nil {
		return err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if code := Status(function()); code != OK {
		return &Error{code, C.GoString(C.last_error_())}
	}
	return nil
}

func callWithText(text string, function func(*C.char) status) error {
	if strings.ContainsRune(text, 0) {
		return invalid("%q holds a NUL", text)
	}
	return call(func() status { return function(cString(text)) })
}

// cString is Go memory, which C may use until it returns.
func cString(text string) *C.char { return (*C.char)(unsafe.Pointer(unsafe.StringData(text + "\x00"))) }

func flag(on bool) C.int {
	if on {
		return 1
	}
	return 0
}

// saturate keeps a value that is out of range out of range, for the library to refuse.
func saturate(value int) C.int32_t { return C.int32_t(min(max(value, math.MinInt32), math.MaxInt32)) }

// Version is that of the loaded library.
func Version() (string, error) {
	if err := load(); err != nil {
		return "", err
	}
	return C.GoString(C.version_()), nil
}

// SystemInfo is a JSON report of the runtimes, compilers, devices and cache folder found, and of what is missing.
func SystemInfo() (json string, err error) {
	err = call(func() status {
		var text *C.char
		code := C.system_info_(&text)
		json = C.GoString(text)
		return code
	})
	return json, err
}

// AddCompilerFolder searches folder for hipRTC and NVRTC before the loader's path.
func AddCompilerFolder(folder string) error {
	return callWithText(folder, func(folder *C.char) status { return C.add_compiler_folder_(folder) })
}
