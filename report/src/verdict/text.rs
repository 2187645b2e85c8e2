//! The verdict on a terminal.

use super::Verdict;
use std::io::{self, Write};
use tracemill_formats::shared::terminal::printable;

const WIDTH: usize = 100;
const MOST_LINES: usize = 25;

fn wrapped(text: &str, first_indent: &str, indent: &str) -> Vec<String> {
    let options = textwrap::Options::new(WIDTH).initial_indent(first_indent).subsequent_indent(indent);
    let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&printable(text), options).into_iter().map(String::from).collect()
}

/// With this many of its causes, of its remarks, and of the sentences of its overview.
fn lines(verdict: &Verdict, [causes, remarks, overview]: [usize; 3]) -> Vec<String> {
    let plain = |sentences: &[String]| Vec::from_iter(sentences.iter().flat_map(|sentence| wrapped(sentence, "", "")));
    let numbered = (1..).zip(&verdict.causes[..causes]).flat_map(|(number, cause)| {
        [wrapped(&cause.heading, &format!("{number}. "), "   "), wrapped(&cause.details, "   ", "   ")].concat()
    });
    let paragraphs = [
        plain(&verdict.overview[..overview]),
        numbered.collect(),
        plain(&verdict.remarks[..remarks]),
        wrapped(&verdict.trust, "", ""),
    ];
    Vec::from_iter(paragraphs.into_iter().filter(|lines| !lines.is_empty())).join(&String::new())
}

/// What does not fit a screen goes from the end: lesser causes and remarks in turn, and the first of each last.
pub fn write(out: &mut dyn Write, verdict: &Verdict) -> io::Result<()> {
    let mut shown = [verdict.causes.len(), verdict.remarks.len(), verdict.overview.len()];
    while lines(verdict, shown).len() > MOST_LINES {
        let [causes, remarks, overview] = &mut shown;
        match (*causes, *remarks) {
            (3.., _) => *causes -= 1,
            (_, 4..) => *remarks -= 1,
            (2, _) => *causes -= 1,
            (_, 1..) => *remarks -= 1,
            _ if *overview > 1 => *overview -= 1,
            _ => break,
        }
    }
    lines(verdict, shown).iter().try_for_each(|line| writeln!(out, "{line}"))
}
