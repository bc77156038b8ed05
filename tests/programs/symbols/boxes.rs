mod shop {
    #[inline(never)]
    pub fn fill(count: usize) -> Vec<Box<usize>> {
        (0..count).map(Box::new).collect() // in fill
    }
}

fn main() {
    std::hint::black_box(shop::fill(std::env::args().count()));
}
