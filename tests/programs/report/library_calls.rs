// Each function leaks what it got from a method whose name starts with no crate.
include!("../black_box.rs");

fn leak<T>(value: T) {
    std::mem::forget(black_box(value));
}

#[inline(never)]
fn from_text() {
    leak(black_box("a").to_uppercase());
    leak(std::ffi::CString::new(black_box("a")));
    leak(black_box(15u64).to_string());
}

#[inline(never)]
fn from_slices() {
    leak(black_box([vec![1], vec![2]]).concat());
    leak(black_box(["a", "b"]).join(","));
    leak(black_box(&[1u8][..]).to_vec());
}

struct Own;

impl Own {
    #[inline(never)]
    fn method(&self) {
        leak(vec![1u8; 9]);
    }
}

impl Default for Own {
    #[inline(never)]
    fn default() -> Own {
        leak(vec![1u8; 10]);
        Own
    }
}

fn main() {
    if std::env::args().len() > 1 {
        // With RUST_BACKTRACE, the runtime reads its debug information and keeps that.
        let _ = std::panic::catch_unwind(|| panic!());
        return;
    }
    from_text();
    from_slices();
    Own::default().method();
}
