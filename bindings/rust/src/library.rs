use crate::abi::{Api, Status, ABI_VERSION, SONAME, STATUSES};
use std::ffi::{c_char, c_int, c_void, CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::{env, fmt, ptr};

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The kind of failure. A library that cannot be loaded is [`Status::Unsupported`].
    pub status: Status,
    /// Names the argument, its value and what would work.
    pub message: String,
}

/// The result of any call into the library.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn invalid(message: String) -> Self {
        Self { status: Status::InvalidArgument, message }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Defines `Api`, the table of the library's functions.
macro_rules! functions {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        #[allow(dead_code, clippy::unused_unit)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Api {
            #[allow(clippy::missing_transmute_annotations)]
            pub fn resolve(library: &crate::library::Library) -> Result<Self> {
                Ok(Self {
                    $($name: unsafe { std::mem::transmute(library.symbol(concat!("fattn_", stringify!($name)))?) },)*
                })
            }
        }
    };
}

extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlerror() -> *const c_char;
}
const RTLD_NOW: c_int = 2;

pub(crate) struct Library(*mut c_void);

impl Library {
    pub(crate) fn symbol(&self, name: &str) -> Result<*mut c_void> {
        loaded(unsafe { dlsym(self.0, c_string(name.as_bytes())?.as_ptr()) })
    }
}

fn unusable(reason: String) -> Error {
    let advice = format!("Set FATTN_LIBRARY to the path of {SONAME}, version {}", env!("CARGO_PKG_VERSION"));
    Error { status: Status::Unsupported, message: format!("cannot use libfattn: {reason}. {advice}") }
}

fn loaded(address: *mut c_void) -> Result<*mut c_void> {
    match address.is_null() {
        true => Err(unusable(unsafe { text(dlerror()) })),
        false => Ok(address),
    }
}

fn load() -> Result<Api> {
    let path = env::var_os("FATTN_LIBRARY").filter(|path| !path.is_empty()).unwrap_or(SONAME.into());
    let library = Library(loaded(unsafe { dlopen(c_string(path.as_bytes())?.as_ptr(), RTLD_NOW) })?);
    let abi_version: extern "C" fn() -> i32 =
        unsafe { std::mem::transmute(library.symbol("fattn_abi_version")?) };
    match abi_version() {
        ABI_VERSION => Api::resolve(&library),
        other => Err(unusable(format!("it has ABI version {other}, and this crate needs {ABI_VERSION}"))),
    }
}

pub(crate) fn api() -> Result<&'static Api> {
    static API: OnceLock<Result<Api>> = OnceLock::new();
    API.get_or_init(load).as_ref().map_err(Error::clone)
}

impl Api {
    pub(crate) fn check(&self, code: i32) -> Result<()> {
        if code == Status::Ok as i32 {
            return Ok(());
        }
        let status = STATUSES.iter().copied().find(|&status| status as i32 == code);
        Err(Error {
            status: status.unwrap_or(Status::InternalError),
            message: unsafe { text((self.last_error)()) },
        })
    }

    /// Calls a function that returns an address through its last argument.
    pub(crate) fn make(&self, call: impl FnOnce(*mut *mut c_void) -> i32) -> Result<Handle> {
        let mut address = ptr::null_mut();
        self.check(call(&mut address))?;
        Ok(Handle(address))
    }
}

/// An object of the library. All may be shared between threads; a descriptor is changed only by its owner.
pub(crate) struct Handle(pub *mut c_void);
unsafe impl Send for Handle {}
unsafe impl Sync for Handle {}

pub(crate) unsafe fn text(pointer: *const c_char) -> String {
    CStr::from_ptr(pointer).to_string_lossy().into_owned()
}

pub(crate) fn c_string(bytes: &[u8]) -> Result<CString> {
    CString::new(bytes)
        .map_err(|_| Error::invalid(format!("{:?} holds a NUL", String::from_utf8_lossy(bytes))))
}

/// The version of the loaded library.
pub fn version() -> Result<String> {
    Ok(unsafe { text((api()?.version)()) })
}

/// A JSON report of the runtimes, compilers, devices and cache folder found, and of what is missing.
pub fn system_info() -> Result<String> {
    let (api, mut json) = (api()?, ptr::null());
    api.check(unsafe { (api.system_info)(&mut json) })?;
    Ok(unsafe { text(json) })
}

/// Searches `folder` for hipRTC and NVRTC before the loader's path.
pub fn add_compiler_folder(folder: impl AsRef<Path>) -> Result<()> {
    let (api, folder) = (api()?, c_string(folder.as_ref().as_os_str().as_bytes())?);
    api.check(unsafe { (api.add_compiler_folder)(folder.as_ptr()) })
}
