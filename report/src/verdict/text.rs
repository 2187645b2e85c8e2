//! The verdict on a terminal.

use super::Verdict;
use std::io::{self, Write};
use tracemill_formats::shared::terminal::printable;
use tracemill_formats::shared::units::counted;

const WIDTH: usize = 100;
const MOST_LINES: usize = 25;

fn wrapped(text: &str, first_indent: &str, indent: &str) -> Vec<String> {
    let options = textwrap::Options::new(WIDTH).initial_indent(first_indent).subsequent_indent(indent);
    let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&printable(text), options).into_iter().map(String::from).collect()
}

/// How much of a verdict is shown, from the start of each part.
#[derive(Clone, Copy)]
struct Shown {
    overview: usize,
    causes: usize,
    /// The other causes are given in brief.
    causes_in_full: usize,
    remarks: usize,
}

impl Shown {
    /// Lesser remarks go first, then the details of lesser causes, and the first of each part last.
    fn less(self) -> Option<Self> {
        let Self { overview, causes, causes_in_full, remarks } = self;
        Some(match (causes, causes_in_full, remarks) {
            _ if remarks > 3 || (remarks == 3 && causes_in_full < 3) => Self { remarks: remarks - 1, ..self },
            (_, 2.., _) => Self { causes_in_full: causes_in_full - 1, ..self },
            (_, _, 2) => Self { remarks: 1, ..self },
            (2.., _, _) => Self { causes: causes - 1, ..self },
            (_, _, 1) => Self { remarks: 0, ..self },
            _ if overview > 1 => Self { overview: overview - 1, ..self },
            _ => return None,
        })
    }
}

/// Says where to find what is not shown.
fn rest(verdict: &Verdict, shown: Shown) -> Option<String> {
    let of_causes = verdict.where_other_causes_are(shown.causes);
    match verdict.remarks.len() - shown.remarks + verdict.overview.len() - shown.overview {
        0 if shown.causes_in_full < shown.causes => of_causes.or(Some("--stats=causes has more on each cause.".into())),
        0 => of_causes,
        left_out => {
            let of_causes = of_causes.map_or("--stats=causes has more on each cause".into(), |_| {
                format!("--stats=causes lists all {} causes that matter", verdict.cause_count.max(verdict.causes.len()))
            });
            let remarks = counted(left_out as u64, "lesser finding", "lesser findings");
            Some(format!("{of_causes}, and a page (-o report.html) has {remarks}."))
        }
    }
}

fn lines(verdict: &Verdict, shown: Shown) -> Vec<String> {
    let plain = |sentences: &[String]| Vec::from_iter(sentences.iter().flat_map(|sentence| wrapped(sentence, "", "")));
    let numbered = (1..).zip(&verdict.causes[..shown.causes]).flat_map(|(number, cause)| {
        let details = if number <= shown.causes_in_full { &cause.details } else { &cause.in_brief };
        [wrapped(&cause.heading, &format!("{number}. "), "   "), wrapped(details, "   ", "   ")].concat()
    });
    let paragraphs = [
        plain(&verdict.overview[..shown.overview]),
        numbered.collect(),
        [plain(&verdict.remarks[..shown.remarks]), plain(rest(verdict, shown).as_slice())].concat(),
        wrapped(&verdict.trust, "", ""),
    ];
    Vec::from_iter(paragraphs.into_iter().filter(|lines| !lines.is_empty())).join(&String::new())
}

/// Gives as much as fits a screen.
pub fn write(out: &mut dyn Write, verdict: &Verdict) -> io::Result<()> {
    let causes = verdict.causes.len();
    let mut shown =
        Shown { overview: verdict.overview.len(), causes, causes_in_full: causes, remarks: verdict.remarks.len() };
    while lines(verdict, shown).len() > MOST_LINES
        && let Some(less) = shown.less()
    {
        shown = less;
    }
    lines(verdict, shown).iter().try_for_each(|line| writeln!(out, "{line}"))
}
