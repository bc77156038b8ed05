// Methods whose names rustc writes as `<Type as Trait>::name` or `<Type>::name`.
include!("../black_box.rs");

mod store {
    pub struct Store<T>(pub T);

    impl<T> Store<T> {
        #[inline(never)]
        pub fn fill(&self) {
            std::mem::forget(crate::black_box(vec![1u8; 7001]));
        }
    }

    impl<T: Copy> Clone for Store<T> {
        #[inline(never)]
        fn clone(&self) -> Self {
            std::mem::forget(crate::black_box(vec![1u8; 7002]));
            Store(self.0)
        }
    }
}

trait Run {
    fn run(&self);
}

impl Run for fn(u8) -> u8 {
    #[inline(never)]
    fn run(&self) {
        std::mem::forget(crate::black_box(vec![1u8; 7003]));
    }
}

fn main() {
    (std::convert::identity as fn(u8) -> u8).run();
    store::Store(0u8).clone().fill();
    std::mem::forget(crate::black_box(vec![1u8; 7004]));
}
