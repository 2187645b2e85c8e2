//! Numbers as people read them.

/// Three significant digits, in the largest unit that leaves a whole part.
fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    let mut value = value;
    let mut unit = 0;
    while value.abs() >= step - 0.5 && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let decimals = match value.abs() {
        _ if unit == 0 && value.fract() == 0.0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
}

pub fn time(nanos: f64) -> String {
    scaled(nanos, 1000.0, &["ns", "µs", "ms", "s"])
}

pub fn bytes(bytes: f64) -> String {
    scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

pub fn percent(share: f64) -> String {
    match format!("{:.1}%", share * 100.0) {
        zero if zero == "-0.0%" => "0.0%".into(),
        text => text,
    }
}

pub fn real(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        ..1e-3 | 1e15.. => format!("{value:.3e}"),
        _ if value.fract() == 0.0 => format!("{value}"),
        _ => format!("{value:.3}"),
    }
}

/// `1 thread`, `4 threads`.
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// A share drawn in eighths of a cell.
pub fn bar(share: f64, cells: usize) -> String {
    let eighths = (share.clamp(0.0, 1.0) * 8.0 * cells as f64).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_scale_and_round_up_into_the_next() {
        assert_eq!(
            [time(999.0), time(63_118_660.0), time(999_700.0), time(-4e12)],
            ["999 ns", "63.1 ms", "1.00 ms", "-4000 s"]
        );
        assert_eq!([bytes(1000.0), bytes(1536.0)], ["1000 B", "1.50 KiB"]);
        assert_eq!([percent(-0.0004), percent(-0.0006)], ["0.0%", "-0.1%"]);
        assert_eq!(bar(0.3125, 4), "█▎");
    }
}
