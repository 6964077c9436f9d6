//! The host time of `Plan::execute` on an empty batch.

use fattn::{Descriptor, Device, Dtype, Pass, Role, Tensor};
use std::{ptr::null_mut, time::Instant};

const CALLS: u32 = 200_000;

fn main() -> fattn::Result<()> {
    let plan =
        Descriptor::attention(Dtype::F16, 1, 1, 64)?.bounds(1, 4, 4, 0)?.plan(&Device::open("cpu")?)?;
    let empty = |role| Tensor::new(role, Dtype::F16, null_mut(), &[0, 4, 1, 64]);
    let tensors = [empty(Role::Q)?, empty(Role::K)?, empty(Role::V)?, empty(Role::Out)?];
    let size = plan.workspace_size(Pass::Forward);
    let mut workspace = vec![0u128; size.div_ceil(16)];
    let start = Instant::now();
    for _ in 0..CALLS {
        unsafe { plan.execute(Pass::Forward, &tensors, workspace.as_mut_ptr().cast(), size, null_mut())? };
    }
    println!("empty batch from Rust: {} ns", (start.elapsed() / CALLS).as_nanos());
    Ok(())
}
