use crate::abi::Api;
use crate::library::{api, c_string, text, Handle};
use crate::{Element, Error, Result};
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

struct OpenDevice {
    api: &'static Api,
    handle: Handle,
}

impl Drop for OpenDevice {
    fn drop(&mut self) {
        unsafe { (self.api.device_close)(self.handle.0) }
    }
}

/// A GPU or the CPU. It stays open while any clone, plan, buffer or stream of it lives.
#[derive(Clone)]
pub struct Device(Arc<OpenDevice>);

impl Device {
    fn new(call: impl FnOnce(&Api, *mut *mut c_void) -> i32) -> Result<Self> {
        let api = api()?;
        Ok(Self(Arc::new(OpenDevice { api, handle: api.make(|handle| call(api, handle))? })))
    }

    /// The first GPU, else the CPU.
    pub fn best() -> Result<Self> {
        Self::new(|api, handle| unsafe { (api.device_open)(ptr::null(), handle) })
    }

    /// `"hip:N"`, `"cuda:N"` or `"cpu"`.
    pub fn open(name: &str) -> Result<Self> {
        let name = c_string(name.as_bytes())?;
        Self::new(|api, handle| unsafe { (api.device_open)(name.as_ptr(), handle) })
    }

    /// A compilation target such as `"gfx942"`. Planning for it needs no GPU and fills the disk cache.
    pub fn open_target(target: &str) -> Result<Self> {
        let target = c_string(target.as_bytes())?;
        Self::new(|api, handle| unsafe { (api.device_open_target)(target.as_ptr(), handle) })
    }

    /// Such as `"hip:0"`.
    pub fn name(&self) -> String {
        unsafe { text((self.api().device_name)(self.handle())) }
    }

    /// Such as `"gfx942"`.
    pub fn target(&self) -> String {
        unsafe { text((self.api().device_target)(self.handle())) }
    }

    /// `size` bytes of the device's memory, which may hold anything.
    pub fn allocate(&self, size: usize) -> Result<Buffer> {
        let memory = self.api().make(|memory| unsafe { (self.api().malloc)(self.handle(), size, memory) })?;
        Ok(Buffer { device: self.clone(), memory, size })
    }

    /// A copy of `elements` in the device's memory.
    pub fn upload<T: Element>(&self, elements: &[T]) -> Result<Buffer> {
        let mut buffer = self.allocate(size_of_val(elements))?;
        buffer.write(elements, None)?;
        Ok(buffer)
    }

    /// A new stream.
    pub fn stream(&self) -> Result<Stream> {
        let handle =
            self.api().make(|stream| unsafe { (self.api().stream_create)(self.handle(), stream) })?;
        Ok(Stream { device: self.clone(), handle })
    }

    pub(crate) fn synchronize(&self, stream: *mut c_void) -> Result<()> {
        self.api().check(unsafe { (self.api().stream_synchronize)(self.handle(), stream) })
    }

    pub(crate) fn api(&self) -> &'static Api {
        self.0.api
    }

    pub(crate) fn handle(&self) -> *mut c_void {
        self.0.handle.0
    }
}

/// Memory of a device. Copies are ordered on the given stream, or the default one, and complete before they return.
pub struct Buffer {
    device: Device,
    memory: Handle,
    size: usize,
}

impl Buffer {
    /// The address on the device.
    pub fn as_ptr(&self) -> *mut c_void {
        self.memory.0
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Copies `elements` to the start of the buffer.
    pub fn write<T: Element>(&mut self, elements: &[T], stream: Option<&Stream>) -> Result<()> {
        unsafe { self.copy_in(elements.as_ptr().cast(), size_of_val(elements), stream) }
    }

    /// Copies the start of the buffer to `elements`.
    ///
    /// # Safety
    /// Those bytes must have been written, and be valid values of `T`.
    pub unsafe fn read<T: Element>(&self, elements: &mut [T], stream: Option<&Stream>) -> Result<()> {
        self.copy_out(elements.as_mut_ptr().cast(), size_of_val(elements), stream)
    }

    pub(crate) unsafe fn copy_in(
        &self,
        from: *const c_void,
        size: usize,
        stream: Option<&Stream>,
    ) -> Result<()> {
        self.copy(self.device.api().copy_to_device, self.memory.0, from, size, stream)
    }

    pub(crate) unsafe fn copy_out(
        &self,
        to: *mut c_void,
        size: usize,
        stream: Option<&Stream>,
    ) -> Result<()> {
        self.copy(self.device.api().copy_to_host, to, self.memory.0, size, stream)
    }

    unsafe fn copy(
        &self,
        function: unsafe extern "C" fn(*mut c_void, *mut c_void, *const c_void, usize, *mut c_void) -> i32,
        to: *mut c_void,
        from: *const c_void,
        size: usize,
        stream: Option<&Stream>,
    ) -> Result<()> {
        if size > self.size {
            return Err(Error::invalid(format!(
                "the slice has {size} bytes, but the buffer only {}",
                self.size
            )));
        }
        let stream = stream.map_or(ptr::null_mut(), Stream::as_ptr);
        self.device.api().check(function(self.device.handle(), to, from, size, stream))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        unsafe { (self.device.api().free)(self.device.handle(), self.memory.0) };
    }
}

/// A queue of work on a device.
pub struct Stream {
    device: Device,
    handle: Handle,
}

impl Stream {
    /// The `hipStream_t` or `CUstream`.
    pub fn as_ptr(&self) -> *mut c_void {
        self.handle.0
    }

    /// Waits for the work queued so far.
    pub fn synchronize(&self) -> Result<()> {
        self.device.synchronize(self.handle.0)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        unsafe { (self.device.api().stream_destroy)(self.device.handle(), self.handle.0) };
    }
}
