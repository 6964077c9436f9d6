use crate::abi::{WRITTEN_BACKWARD, WRITTEN_BY_APPEND, WRITTEN_FORWARD};
use crate::library::{text, Handle};
use crate::{Descriptor, Device, Error, HostTensor, Result, Role, Tensor};
use std::ffi::c_void;
use std::{fmt, ptr};

/// A direction through an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// From inputs to outputs.
    Forward,
    /// To gradients. The descriptor must have had [`Descriptor::backward`] on.
    Backward,
}

impl Pass {
    fn writes(self, role: Role, appends: bool) -> bool {
        match self {
            Self::Forward => {
                WRITTEN_FORWARD.contains(&role) || (appends && WRITTEN_BY_APPEND.contains(&role))
            }
            Self::Backward => WRITTEN_BACKWARD.contains(&role),
        }
    }
}

/// An operation that is ready to run, from any number of threads. It displays what the planner chose.
pub struct Plan {
    device: Device,
    handle: Handle,
}

impl Plan {
    pub(crate) fn new(device: &Device, descriptor: &Descriptor) -> Result<Self> {
        let api = device.api();
        let handle =
            api.make(|plan| unsafe { (api.plan_create)(device.handle(), descriptor.handle.0, plan) })?;
        Ok(Self { device: device.clone(), handle })
    }

    /// The bytes of device memory that one call of [`Plan::execute`] needs.
    pub fn workspace_size(&self, pass: Pass) -> usize {
        let api = self.device.api();
        let size =
            if pass == Pass::Forward { api.plan_workspace_size } else { api.plan_backward_workspace_size };
        unsafe { size(self.handle.0) }
    }

    /// Queues the operation on `stream`, a `hipStream_t` or `CUstream`, or null for the default one. It neither
    /// allocates nor waits, so it can be captured in a graph.
    ///
    /// # Safety
    /// The tensors and the workspace must be memory of the plan's device, as large as they claim, that stays
    /// allocated until the work is done. Nothing else may use the outputs or the workspace until then.
    pub unsafe fn execute(
        &self,
        pass: Pass,
        tensors: &[Tensor],
        workspace: *mut c_void,
        workspace_size: usize,
        stream: *mut c_void,
    ) -> Result<()> {
        let api = self.device.api();
        let execute = if pass == Pass::Forward { api.execute } else { api.execute_backward };
        api.check(execute(
            self.handle.0,
            tensors.as_ptr().cast(),
            tensors.len(),
            workspace,
            workspace_size,
            stream,
        ))
    }

    /// Runs the forward pass on slices and waits for it. A GPU gets copies; the CPU works in place.
    pub fn run(&self, tensors: &mut [HostTensor]) -> Result<()> {
        self.run_pass(Pass::Forward, tensors)
    }

    /// As [`Plan::run`], for the backward pass.
    pub fn run_backward(&self, tensors: &mut [HostTensor]) -> Result<()> {
        self.run_pass(Pass::Backward, tensors)
    }

    fn run_pass(&self, pass: Pass, hosts: &[HostTensor]) -> Result<()> {
        let on_cpu = self.device.name() == "cpu";
        let appends = hosts.iter().any(|host| host.role == Role::KNew);
        let (mut tensors, mut staged) = (Vec::new(), Vec::new());
        for host in hosts {
            let mut tensor = host.checked()?;
            let is_written = pass.writes(host.role, appends);
            if is_written && !host.is_mutable {
                return Err(Error::invalid(format!(
                    "{0:?} is written: pass it as Role::{0:?}.output",
                    host.role
                )));
            }
            let in_place = host.role == Role::RngStateHost || (on_cpu && host.data as usize % 16 == 0);
            if !in_place {
                let buffer = self.device.allocate(host.size)?;
                unsafe { buffer.copy_in(host.data, host.size, None)? };
                tensor.0.data = buffer.as_ptr();
                staged.push((buffer, host, is_written));
            }
            tensors.push(tensor);
        }
        let workspace = self.device.allocate(self.workspace_size(pass))?;
        unsafe { self.execute(pass, &tensors, workspace.as_ptr(), workspace.size(), ptr::null_mut())? };
        self.device.synchronize(ptr::null_mut())?;
        for (buffer, host, _) in staged.iter().filter(|(_, _, is_written)| *is_written) {
            unsafe { buffer.copy_out(host.data, host.size, None)? };
        }
        Ok(())
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&unsafe { text((self.device.api().plan_describe)(self.handle.0)) })
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        unsafe { (self.device.api().plan_destroy)(self.handle.0) }
    }
}
