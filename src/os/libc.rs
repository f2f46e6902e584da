/// The version of the glibc that this process runs on, if it runs on one.
pub fn glibc_version() -> Option<String> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        unsafe extern "C" {
            safe fn gnu_get_libc_version() -> *const std::ffi::c_char;
        }
        // SAFETY: glibc returns a static, terminated string.
        Some(unsafe { std::ffi::CStr::from_ptr(gnu_get_libc_version()) }.to_string_lossy().into())
    }
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    None
}
