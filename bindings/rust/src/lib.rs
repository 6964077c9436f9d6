//! FlashAttention for AMD GPUs: bindings to libfattn.
//!
//! Open a [`Device`], describe an operation with a [`Descriptor`], and make a [`Plan`]. [`Plan::run`] takes
//! slices; [`Plan::execute`] takes device pointers and a stream. `fattn.h` states what each tensor must be.
//!
//! The library is loaded at the first use, from `FATTN_LIBRARY` if that is set, else from the loader's path.
//!
//! ```no_run
#![doc = include_str!("../examples/attention.rs")]
//! ```

#[macro_use]
mod library;
#[rustfmt::skip]
mod abi;
mod descriptor;
mod device;
mod plan;
mod tensor;

pub use abi::{Dtype, Role, Status};
pub use descriptor::Descriptor;
pub use device::{Buffer, Device, Stream};
pub use library::{add_compiler_folder, system_info, version, Error, Result};
pub use plan::{Pass, Plan};
pub use tensor::{Bf16, Element, F8E4m3fn, F8E4m3fnuz, F8E5m2, HostTensor, Tensor, F16};
