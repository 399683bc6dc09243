//! An array that takes memory only where it is written.

const PAGE: usize = 64;

/// Maps every `u32` to a value, the default until written.
#[derive(Clone, Default)]
pub struct Paged<T> {
    pages: Vec<Option<Box<[T; PAGE]>>>,
    blank: T,
}

impl<T: Default> Paged<T> {
    #[inline(always)]
    pub fn get(&self, index: u32) -> &T {
        match self.pages.get(index as usize / PAGE) {
            Some(Some(page)) => &page[index as usize % PAGE],
            _ => &self.blank,
        }
    }

    #[inline]
    pub fn get_mut(&mut self, index: u32) -> &mut T {
        let page = index as usize / PAGE;
        if page >= self.pages.len() {
            self.pages.resize_with(page + 1, || None);
        }
        let blank_page = || Box::new(std::array::from_fn(|_| T::default()));
        &mut self.pages[page].get_or_insert_with(blank_page)[index as usize % PAGE]
    }

    /// Like [`Self::get_mut`], but allocates nothing.
    #[inline]
    pub fn written(&mut self, index: u32) -> Option<&mut T> {
        let page = self.pages.get_mut(index as usize / PAGE)?.as_mut()?;
        Some(&mut page[index as usize % PAGE])
    }

    /// Takes a value out, and frees its page if `is_blank` holds for all that is left there.
    pub fn take(&mut self, index: u32, is_blank: impl Fn(&T) -> bool) -> T {
        let Some(value) = self.written(index).map(std::mem::take) else {
            return T::default();
        };
        // From the back, because ranges are emptied from the front.
        let page = &mut self.pages[index as usize / PAGE];
        page.take_if(|values| values.iter().rev().all(&is_blank));
        value
    }

    /// Every entry of every allocated page, by ascending index.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        let pages = self.pages.iter().enumerate();
        pages
            .filter_map(|(number, page)| Some(((number * PAGE) as u32, page.as_deref()?)))
            .flat_map(|(first, page)| (first..=u32::MAX).zip(page))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.pages.iter_mut().flatten().flat_map(|page| page.iter_mut())
    }
}
