// The program's own code, under names that start with the standard library's.
include!("../black_box.rs");

trait Keep {
    fn keep(&self);
}

impl Keep for String {
    #[inline(never)]
    fn keep(&self) {
        black_box(vec![1u8; 2001].leak());
    }
}

fn main() {
    black_box(String::from("a")).keep();
    std::mem::forget(black_box(black_box("b".repeat(2002)).clone()));
}
