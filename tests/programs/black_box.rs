// Keeps a value from being optimised away. Debian 12's rustc has no std::hint::black_box.
fn black_box<T>(value: T) -> T {
    let value = std::mem::ManuallyDrop::new(value);
    unsafe { std::ptr::read_volatile(&*value) }
}
