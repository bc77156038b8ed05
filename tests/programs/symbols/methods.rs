// Methods whose names rustc writes as `<Type as Trait>::name` or `<Type>::name`.
mod store {
    pub struct Store<T>(pub T);

    impl<T> Store<T> {
        #[inline(never)]
        pub fn fill(&self) {
            std::mem::forget(std::hint::black_box(vec![1u8; 7001]));
        }
    }

    impl<T: Copy> Clone for Store<T> {
        #[inline(never)]
        fn clone(&self) -> Self {
            std::mem::forget(std::hint::black_box(vec![1u8; 7002]));
            Store(self.0)
        }
    }
}

fn main() {
    store::Store(0u8).clone().fill();
    std::mem::forget(std::hint::black_box(vec![1u8; 7004]));
}
