use crate::abi::Api;
use crate::library::{api, Handle};
use crate::{Device, Plan, Result};
use std::ffi::c_void;

/// What is fixed over many calls. Start from an operation, such as [`Descriptor::attention`], and chain setters.
pub struct Descriptor {
    api: &'static Api,
    pub(crate) handle: Handle,
}

impl Descriptor {
    pub(crate) fn create(call: impl FnOnce(&Api, *mut *mut c_void) -> i32) -> Result<Self> {
        let api = api()?;
        Ok(Self { api, handle: api.make(|handle| call(api, handle))? })
    }

    pub(crate) fn set(self, call: impl FnOnce(&Api, *mut c_void) -> i32) -> Result<Self> {
        self.api.check(call(self.api, self.handle.0))?;
        Ok(self)
    }

    /// Succeeds if `device` can run this, and else gives the reason. Compiles nothing.
    pub fn supported(&self, device: &Device) -> Result<()> {
        self.api.check(unsafe { (self.api.supported)(device.handle(), self.handle.0) })
    }

    /// Compiles, or loads from the disk cache, every kernel that a call within the bounds may need.
    pub fn plan(&self, device: &Device) -> Result<Plan> {
        Plan::new(device, self)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        unsafe { (self.api.desc_destroy)(self.handle.0) }
    }
}
