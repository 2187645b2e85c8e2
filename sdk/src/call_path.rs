//! A call path as a cell of a table.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

/// The names of nested states. Collect it from the names, outermost first.
// Paths share their outer frames, or a table of deep paths would take the square of the depth.
#[derive(Clone, Default)]
pub struct CallPath(Option<Arc<Frame>>);

struct Frame {
    outer: CallPath,
    name: Arc<str>,
    depth: usize,
}

impl CallPath {
    /// The names, outermost first.
    pub fn names(&self) -> Vec<&str> {
        let mut names = Vec::from_iter(self.outwards());
        names.reverse();
        names
    }

    /// The names, innermost first.
    #[doc(hidden)]
    pub fn outwards(&self) -> impl Iterator<Item = &str> {
        self.frames().map(|frame| &*frame.name)
    }

    #[doc(hidden)]
    pub fn depth(&self) -> usize {
        self.0.as_ref().map_or(0, |frame| frame.depth)
    }

    #[doc(hidden)]
    pub fn entering(&self, name: Arc<str>) -> Self {
        Self(Some(Arc::new(Frame { outer: self.clone(), name, depth: self.depth() + 1 })))
    }

    fn frames(&self) -> impl Iterator<Item = &Frame> {
        std::iter::successors(self.0.as_deref(), |frame| frame.outer.0.as_deref())
    }
}

impl<Name: AsRef<str>> FromIterator<Name> for CallPath {
    fn from_iter<Names: IntoIterator<Item = Name>>(names: Names) -> Self {
        names.into_iter().fold(Self::default(), |path, name| path.entering(name.as_ref().into()))
    }
}

/// In a loop, since a recursion as deep as the path could overflow the stack.
impl Drop for CallPath {
    fn drop(&mut self) {
        while let Some(mut frame) = self.0.take().and_then(Arc::into_inner) {
            self.0 = frame.outer.0.take();
        }
    }
}

/// The order of the lists of names.
impl Ord for CallPath {
    fn cmp(&self, other: &Self) -> Ordering {
        let common = self.depth().min(other.depth());
        let pairs = self.frames().skip(self.depth() - common).zip(other.frames().skip(other.depth() - common));
        let verdicts = pairs
            .take_while(|(a, b)| !std::ptr::eq(*a, *b))
            .filter(|(a, b)| !Arc::ptr_eq(&a.name, &b.name))
            .map(|(a, b)| a.name.cmp(&b.name));
        verdicts.fold(self.depth().cmp(&other.depth()), |inner, outer| outer.then(inner))
    }
}

impl PartialOrd for CallPath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for CallPath {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for CallPath {}

impl fmt::Debug for CallPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.names().fmt(out)
    }
}

#[cfg(feature = "internal")]
impl serde::Serialize for CallPath {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.names().serialize(serializer)
    }
}

#[cfg(feature = "internal")]
impl<'de> serde::Deserialize<'de> for CallPath {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<String>::deserialize(deserializer).map(Self::from_iter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_compare_as_their_lists_do_whatever_they_share() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut paths = vec![(CallPath::default(), Vec::new())];
        for _ in 0..200 {
            let (path, list) = &paths[random.usize(0..paths.len())];
            let name = ["a", "b", "ab"][random.usize(0..3)];
            paths.push((path.entering(name.into()), [&list[..], &[name]].concat()));
        }
        for (path, list) in &paths {
            assert_eq!(path.names(), *list);
            paths.iter().for_each(|other| assert_eq!(path.cmp(&other.0), list.cmp(&other.1)));
        }
    }

    #[test]
    fn a_very_deep_path_is_dropped_without_recursion() {
        assert_eq!(CallPath::from_iter(std::iter::repeat_n("f", 300_000)).depth(), 300_000);
    }
}
