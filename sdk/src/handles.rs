//! The small ids that stand for declared things.

/// Whole nanoseconds. Modules use the clock of the event's own process.
pub type Nanos = u64;

macro_rules! handle {
    ($($(#[$doc:meta])* $name:ident($raw:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "internal", derive(serde::Serialize, serde::Deserialize))]
        #[repr(transparent)]
        pub struct $name(#[doc(hidden)] pub $raw);

        impl $name {
            #[doc(hidden)]
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

handle! {
    /// A process, thread, device or queue.
    Location(u32);
    /// What a location can be doing: a frame of its stack, or a span.
    State(u32);
    /// A named number that changes over time.
    Counter(u32);
    /// The interned name of an instant, an arrow or an argument.
    Name(u32);
    /// A group of ranks that exchange messages and meet in collectives.
    Communicator(u32);
    /// A span that has begun and not ended.
    Span(u64);
    /// The right to report things at a time that has passed.
    Hold(u32);
    /// The functions that a thread is in, as a sampler or an unwinder finds them.
    Stack(u32);
}

impl Stack {
    /// No function at all.
    pub const EMPTY: Self = Self(0);
}

/// Where and when something happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "internal", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct At {
    /// Where.
    pub location: Location,
    /// When, on the clock of the location's process.
    pub time: Nanos,
}

impl At {
    /// The same time in another place.
    #[inline]
    pub fn on(self, location: Location) -> Self {
        Self { location, ..self }
    }

    /// The same place at another time.
    #[inline]
    pub fn when(self, time: Nanos) -> Self {
        Self { time, ..self }
    }
}

/// A value per thread or per process, made with `Default` at its first use.
#[derive(Clone, Debug)]
pub struct PerLocation<T>(Vec<T>);

impl<T> Default for PerLocation<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Default> PerLocation<T> {
    /// The value of this location.
    #[inline]
    pub fn of(&mut self, location: Location) -> &mut T {
        if location.index() < self.0.len() { &mut self.0[location.index()] } else { self.extended_to(location) }
    }

    #[cold]
    fn extended_to(&mut self, location: Location) -> &mut T {
        self.0.resize_with(location.index() + 1, T::default);
        &mut self.0[location.index()]
    }

    /// Every location up to the highest one used, with its value.
    pub fn iter(&self) -> impl Iterator<Item = (Location, &T)> {
        (0..).map(Location).zip(&self.0)
    }
}
