//! A hint to the processor's cache.

/// Starts fetching the cache line that holds `value`.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch changes nothing that a program can observe.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

/// Starts fetching up to `most` of the first words.
#[inline(always)]
pub fn prefetch_words(words: &[u32], most: usize) {
    const LINE_WORDS: usize = 16;
    let words = &words[..words.len().min(most)];
    words.iter().step_by(LINE_WORDS).chain(words.last()).for_each(prefetch);
}
