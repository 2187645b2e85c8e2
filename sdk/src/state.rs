//! What states and locations are declared with.

/// What time in a state counts as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "internal", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Class {
    /// The program's own work.
    Work,
    /// The overhead of a runtime or library.
    Runtime,
    /// Waiting while a fact names a culprit, and overhead once none is left.
    /// With no fact at all, it is unattributed waiting.
    Wait,
}

impl Class {
    /// `work`, `runtime` or `wait`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Work => "work",
            Self::Runtime => "runtime",
            Self::Wait => "wait",
        }
    }

    /// The class of this name, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Work, Self::Runtime, Self::Wait].into_iter().find(|class| class.name().eq_ignore_ascii_case(name))
    }
}

/// A colour as `0xRRGGBB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "internal", derive(serde::Serialize, serde::Deserialize))]
pub struct Color(pub u32);

/// What a location is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "internal", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum LocationKind {
    /// A process. These come from the run's files; modules do not declare them.
    Process,
    /// A thread, or a worker of a runtime.
    Thread,
    /// An accelerator.
    Device,
    /// A command queue of a device.
    Queue,
}

/// What the recorder's own states are, beyond their class. This does not cross the plugin ABI.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "internal", derive(serde::Serialize, serde::Deserialize))]
pub enum Nature {
    #[default]
    Plain,
    /// The thread only lets time pass.
    Sleeps,
    /// It spins or yields, until some other thread has got far enough.
    Polls,
    /// It is off its core, for a reason that we do not know.
    Blocks,
    /// It waits for a signal that never comes.
    Idles,
    /// The state stands for the process's command, and is the outermost of its threads.
    Command,
    /// Likewise, for one that works far longer than others of its name. It is a cause as a whole.
    OutlyingCommand,
}

/// The declaration of a state. Equal declarations give the same [`State`](crate::State).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct StateSpec<'a> {
    /// The name that a user recognises.
    pub name: &'a str,
    /// What its time counts as.
    pub class: Class,
    /// Without one, tracemill picks a colour from the name and the class.
    pub color: Option<Color>,
    /// The source file, or empty.
    pub file: &'a str,
    /// The line in that file, or 0.
    pub line: u32,
    /// The executable or library, or empty.
    pub object: &'a str,
    /// The name under `--eztrace-names`, or empty for the same.
    pub eztrace_name: &'a str,
    /// It fills the time between a thread's doings: it may be open when the thread ends, and only
    /// [`leave`](crate::Timeline::leave) removes it.
    pub background: bool,
    #[doc(hidden)]
    pub nature: Nature,
}

impl<'a> StateSpec<'a> {
    /// A state with a name and a class, and nothing else.
    pub const fn new(name: &'a str, class: Class) -> Self {
        Self {
            name,
            class,
            color: None,
            file: "",
            line: 0,
            object: "",
            eztrace_name: "",
            background: false,
            nature: Nature::Plain,
        }
    }

    /// Sets the colour, as `0xRRGGBB`.
    pub const fn color(self, rgb: u32) -> Self {
        Self { color: Some(Color(rgb)), ..self }
    }

    /// Sets the position in the source.
    pub const fn source(self, file: &'a str, line: u32) -> Self {
        Self { file, line, ..self }
    }

    /// Sets the executable or library.
    pub const fn object(self, object: &'a str) -> Self {
        Self { object, ..self }
    }

    /// Sets the name that `eztrace_convert` gives it.
    pub const fn eztrace_name(self, eztrace_name: &'a str) -> Self {
        Self { eztrace_name, ..self }
    }

    /// Makes it a background state.
    pub const fn background(self) -> Self {
        Self { background: true, ..self }
    }

    #[doc(hidden)]
    pub const fn nature(self, nature: Nature) -> Self {
        Self { nature, ..self }
    }
}
