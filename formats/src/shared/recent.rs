//! A cache in front of a map, for look-ups made at every event.

const SLOTS: usize = 1024;

/// Each key has one slot, by its low bits, so keys that count up from anywhere never collide.
pub struct RecentCache<T>(Box<[Option<(u64, T)>; SLOTS]>);

impl<T: Copy> Default for RecentCache<T> {
    fn default() -> Self {
        Self(Box::new([None; SLOTS]))
    }
}

impl<T: Copy> RecentCache<T> {
    #[inline(always)]
    pub fn get(&self, key: u64) -> Option<&T> {
        self.0[key as usize % SLOTS].as_ref().filter(|(held, _)| *held == key).map(|(_, value)| value)
    }

    pub fn put(&mut self, key: u64, value: T) -> T {
        self.0[key as usize % SLOTS] = Some((key, value));
        value
    }
}
