mod shop {
    #[inline(never)]
    pub fn fill(count: usize) -> Vec<Box<usize>> {
        (0..count).map(Box::new).collect() // in fill
    }
}

fn main() {
    let filled = shop::fill(std::env::args().count());
    // Or the blocks would be optimised away. Debian 12's rustc has no black_box.
    std::mem::forget(unsafe { std::ptr::read_volatile(&filled) });
}
