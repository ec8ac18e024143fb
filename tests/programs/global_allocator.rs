// Keeps 100 rows of 4,096 bytes, frees 50 boxes and grows a vector, under a global allocator that
// --cfg chooses: `pool` calls no other, `system` calls malloc, and `jemalloc` has a prefix.
// `overflow` is a pool that passes only the rows on to malloc, and `limit` fails past a total.
// With `apart`, that allocator is this same file, built as the crate `heap`.
#![allow(dead_code, unused_imports)]

#[cfg(apart)]
extern crate heap;

#[cfg(not(apart))]
mod allocator {
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    static mut POOL: [u128; 1 << 18] = [0; 1 << 18];
    static USED: AtomicUsize = AtomicUsize::new(0);
    static FREED: AtomicUsize = AtomicUsize::new(0);

    extern "C" {
        fn _rjem_mallocx(size: usize, flags: i32) -> *mut u8;
        fn _rjem_sdallocx(block: *mut u8, size: usize, flags: i32);
    }

    struct Own;

    unsafe impl GlobalAlloc for Own {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            let at = USED.fetch_add((layout.size() + 15) / 16, Relaxed);
            if cfg!(limit) && at > 1 << 20 {
                std::ptr::null_mut()
            } else if cfg!(system) || cfg!(overflow) && layout.size() >= 4096 {
                System.alloc(layout)
            } else if cfg!(jemalloc) {
                _rjem_mallocx(layout.size(), 0)
            } else {
                (std::ptr::addr_of_mut!(POOL) as *mut u128).add(at) as *mut u8
            }
        }

        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            FREED.fetch_add(layout.size(), Relaxed);
            if cfg!(system) {
                System.dealloc(block, layout)
            } else if cfg!(jemalloc) {
                _rjem_sdallocx(block, layout.size(), 0)
            }
        }
    }

    #[global_allocator]
    static OWN: Own = Own;
}

fn show(address: *const u8) {
    let mut seen = address;
    unsafe { std::ptr::write_volatile(&mut seen, address) };
}

#[inline(never)]
fn by_rows() {
    for _ in 0..100 {
        let row = Vec::<u8>::with_capacity(4096);
        show(row.as_ptr());
        std::mem::forget(row);
    }
}

#[inline(never)]
fn by_boxes() {
    for _ in 0..50 {
        let boxed = Box::new([1u8; 100]);
        show(boxed.as_ptr());
    }
}

#[inline(never)]
fn by_growth() {
    let mut bytes = Vec::<u8>::with_capacity(10);
    show(bytes.as_ptr());
    bytes.reserve_exact(1000);
    show(bytes.as_ptr());
    std::mem::forget(bytes);
}

fn main() {
    by_rows();
    by_boxes();
    by_growth();
}
