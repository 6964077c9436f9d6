use crate::abi::{RawTensor, MAX_RANK};
use crate::{Dtype, Error, Result, Role};
use std::ffi::c_void;
use std::ptr;

/// A type that tensors can hold.
///
/// # Safety
/// It must have the size and the values of its `DTYPE`.
pub unsafe trait Element: Copy {
    /// The library's name for it.
    const DTYPE: Dtype;
}

macro_rules! elements {
    ($($element:ty => $dtype:ident),*) => {
        $(unsafe impl Element for $element { const DTYPE: Dtype = Dtype::$dtype; })*
    };
}

macro_rules! stored_as_bits {
    ($($name:ident($bits:ty)),*) => {$(
        #[doc = concat!("The bits of a [`Dtype::", stringify!($name), "`].")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(pub $bits);
        elements!($name => $name);
    )*};
}

elements!(f32 => F32, i32 => I32, i64 => I64, bool => Bool);
stored_as_bits!(F16(u16), Bf16(u16), F8E4m3fn(u8), F8E4m3fnuz(u8), F8E5m2(u8));

impl From<f32> for Bf16 {
    /// Rounds to nearest even.
    fn from(value: f32) -> Self {
        let bits = value.to_bits();
        Self(if value.is_nan() { 0x7fc0 } else { ((bits + 0x7fff + ((bits >> 16) & 1)) >> 16) as u16 })
    }
}

impl From<Bf16> for f32 {
    fn from(value: Bf16) -> Self {
        f32::from_bits(u32::from(value.0) << 16)
    }
}

/// Names memory of a device, for [`Plan::execute`](crate::Plan::execute). It owns nothing.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Tensor(pub(crate) RawTensor);

impl Tensor {
    /// A dense tensor whose last axis is contiguous.
    pub fn new(role: Role, dtype: Dtype, data: *mut c_void, shape: &[i64]) -> Result<Self> {
        let rank = shape.len();
        if rank > MAX_RANK {
            return Err(Error::invalid(format!(
                "{role:?} has {rank} axes, but a tensor has at most {MAX_RANK}"
            )));
        }
        let (role, dtype, none) = (role as i32, dtype as i32, [0; MAX_RANK]);
        let mut raw = RawTensor { data, role, dtype, rank: rank as i64, shape: none, strides: none };
        let mut stride = 1i64;
        for (axis, &size) in shape.iter().enumerate().rev() {
            (raw.shape[axis], raw.strides[axis]) = (size, stride);
            stride = stride.saturating_mul(size);
        }
        Ok(Self(raw))
    }

    /// The same tensor with other strides, counted in elements.
    pub fn strides(mut self, strides: &[i64]) -> Result<Self> {
        if strides.len() as i64 != self.0.rank {
            return Err(Error::invalid(format!(
                "{} strides for a tensor of {} axes",
                strides.len(),
                self.0.rank
            )));
        }
        self.0.strides[..strides.len()].copy_from_slice(strides);
        Ok(self)
    }
}

/// A borrowed slice with a role and a dense shape, for [`Plan::run`](crate::Plan::run).
pub struct HostTensor<'a> {
    pub(crate) role: Role,
    pub(crate) data: *mut c_void,
    pub(crate) size: usize,
    pub(crate) is_mutable: bool,
    dtype: Dtype,
    length: usize,
    shape: &'a [i64], // its lifetime is also that of `data`
}

impl Role {
    /// `elements` as a tensor that the operation only reads.
    pub fn input<'a, T: Element>(self, elements: &'a [T], shape: &'a [i64]) -> HostTensor<'a> {
        HostTensor::new(self, ptr::from_ref(elements).cast_mut(), shape, false)
    }

    /// `elements` as a tensor that the operation may write: a result, or a cache that is appended to.
    pub fn output<'a, T: Element>(self, elements: &'a mut [T], shape: &'a [i64]) -> HostTensor<'a> {
        HostTensor::new(self, elements, shape, true)
    }
}

impl<'a> HostTensor<'a> {
    fn new<T: Element>(role: Role, elements: *mut [T], shape: &'a [i64], is_mutable: bool) -> Self {
        let (data, length) = (elements.cast(), elements.len());
        Self { role, data, size: length * size_of::<T>(), is_mutable, dtype: T::DTYPE, length, shape }
    }

    pub(crate) fn checked(&self) -> Result<Tensor> {
        let Self { role, shape, length, .. } = *self;
        let count = shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size.try_into().ok()?));
        if count != Some(length) {
            return Err(Error::invalid(format!(
                "{role:?} has shape {shape:?}, but its slice has {length} elements"
            )));
        }
        Tensor::new(role, self.dtype, self.data, shape)
    }
}
