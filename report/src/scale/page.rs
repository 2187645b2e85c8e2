//! Scaling as a page: the speed-up and the efficiency against the workers, and each size's length by reason. It has no script.

use super::text::reason_words;
use super::{Scaling, Size};
use html_escape::encode_text;
use std::io::{self, Write};
use tracemill_analysis::explain::Reason;
use tracemill_formats::shared::units::{self, percent};

const HEAD: &str = include_str!("head.html");
const REASONS: [(Reason, &str); 5] = [
    (Reason::Serial, "#d55e00"),
    (Reason::Imbalance, "#e69f00"),
    (Reason::Contention, "#cc79a7"),
    (Reason::Overhead, "#56b4e9"),
    (Reason::Work, "#0072b2"),
];
const IDEAL: &str = "#999999";
const LISTED_LOSSES: usize = 12;

/// Of a chart, in its own units.
const WIDTH: f64 = 440.0;
const HEIGHT: f64 = 260.0;
const MARGIN: f64 = 44.0;

struct Point {
    measured: f64,
    ideal: f64,
}

/// The sizes stand evenly apart, since they mostly double.
fn chart(
    out: &mut dyn Write,
    title: &str,
    sizes: &[Size],
    point: impl Fn(&Size) -> Point,
    label: fn(f64) -> String,
) -> io::Result<()> {
    let points = Vec::from_iter(sizes.iter().map(point));
    let highest = points.iter().map(|point| point.measured.max(point.ideal)).fold(f64::MIN_POSITIVE, f64::max);
    let x = |index: usize| MARGIN + (WIDTH - 2.0 * MARGIN) * index as f64 / (sizes.len() - 1) as f64;
    let y = |value: f64| HEIGHT - MARGIN - (HEIGHT - 1.5 * MARGIN) * value / highest;
    writeln!(out, r#"<figure><h2>{title}</h2><svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}">"#)?;
    writeln!(out, r#"<path class="axis" d="M{:.1} {:.1}H{:.1}"/>"#, MARGIN / 2.0, y(0.0), WIDTH - MARGIN / 2.0)?;
    for (class, value) in [("ideal", (|point| point.ideal) as fn(&Point) -> f64), ("measured", |point| point.measured)]
    {
        let corners = points.iter().enumerate().map(|(index, point)| format!("{:.1},{:.1}", x(index), y(value(point))));
        writeln!(out, r#"<polyline class="{class}" points="{}"/>"#, Vec::from_iter(corners).join(" "))?;
    }
    for (index, (size, point)) in sizes.iter().zip(&points).enumerate() {
        let [x, top, foot] = [x(index), y(point.measured), y(0.0) + 16.0];
        writeln!(out, r#"<circle cx="{x:.1}" cy="{top:.1}" r="4"/>"#)?;
        writeln!(out, r#"<text x="{x:.1}" y="{:.1}">{}</text>"#, top - 9.0, label(point.measured))?;
        writeln!(out, r#"<text x="{x:.1}" y="{foot:.1}">{}</text>"#, size.workers)?;
    }
    let caption = "workers; the dashed line is the ideal";
    writeln!(out, r#"<text x="{:.1}" y="{:.1}">{caption}</text></svg></figure>"#, WIDTH / 2.0, HEIGHT - 6.0)
}

/// Each bar is a size's whole length. A reason that gains time is taken off the ideal part, so that the bar ends where it should.
fn bars(out: &mut dyn Write, sizes: &[Size]) -> io::Result<()> {
    writeln!(out, "<h2>Where the time of each size goes</h2><p>")?;
    for (name, color) in
        [("ideal", IDEAL)].into_iter().chain(REASONS.map(|(reason, color)| (reason_words(reason), color)))
    {
        writeln!(out, r#"<span class="key"><i style="background:{color}"></i>{name}</span>"#)?;
    }
    writeln!(out, "</p>")?;
    let longest = sizes.iter().map(|size| size.length).max().unwrap_or(1) as f64;
    for size in sizes {
        let mut parts = Vec::new();
        for (reason, color) in REASONS {
            let lost: f64 = size.losses.iter().filter(|loss| loss.reason == reason).map(|loss| loss.time as f64).sum();
            parts.extend((lost > 0.0).then_some((reason_words(reason), color, lost)));
        }
        let ideal = size.length as f64 - parts.iter().map(|&(.., lost)| lost).sum::<f64>();
        let label = format!("{}: {}", size.workers, units::time(size.length as f64));
        write!(out, r#"<div class="bar"><span>{label}</span><div>"#)?;
        for (name, color, time) in [("ideal", IDEAL, ideal.max(0.0))].into_iter().chain(parts) {
            let share = time / size.length as f64;
            let title = format!("{name}: {} ({})", units::time(time), percent(share));
            write!(out, r#"<i style="width:{:.2}%;background:{color}" title="{title}"></i>"#, 100.0 * time / longest)?;
        }
        writeln!(out, "</div></div>")?;
    }
    Ok(())
}

fn table(out: &mut dyn Write, class: &str, rows: Vec<Vec<String>>) -> io::Result<()> {
    writeln!(out, r#"<table class="{class}">"#)?;
    for (index, row) in rows.iter().enumerate() {
        let tag = if index == 0 { "th" } else { "td" };
        let cells = String::from_iter(row.iter().map(|cell| format!("<{tag}>{}</{tag}>", encode_text(cell))));
        writeln!(out, "<tr>{cells}</tr>")?;
    }
    writeln!(out, "</table>")
}

pub fn write_page(out: &mut dyn Write, scaling: &Scaling) -> io::Result<()> {
    let sizes = &scaling.sizes[..];
    writeln!(out, "{HEAD}<h1>Scaling</h1>")?;
    for sentence in scaling.sentences() {
        writeln!(out, "<p>{}</p>", encode_text(&sentence))?;
    }
    let speed_up =
        |size: &Size| Point { measured: size.speed_up, ideal: size.workers as f64 / sizes[0].workers as f64 };
    chart(out, "Speed-up", sizes, speed_up, |value| format!("{value:.2}"))?;
    chart(out, "Efficiency", sizes, |size| Point { measured: size.efficiency, ideal: 1.0 }, percent)?;
    table(out, "sizes", scaling.rows_of_sizes())?;
    bars(out, sizes)?;
    for size in sizes[1..].iter().rev() {
        writeln!(out, "<h2>{}</h2>", size.heading())?;
        table(out, "losses", size.rows_of_losses(Some(LISTED_LOSSES)))?;
    }
    out.flush()
}
