//! Lists with an entry for each id of some kind.

/// The entry of an id, made if need be.
#[inline]
pub fn slot<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if index >= list.len() {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}
