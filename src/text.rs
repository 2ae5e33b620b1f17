//! The small pieces of wording that all messages share.

use std::borrow::Cow;
use std::fmt::{Display, Write};

/// Escapes control and direction-changing characters, so that the text is safe on one line of any output.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_char = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !text.contains(unsafe_char) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if unsafe_char(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// Returns at most `limit` characters of `text`, with an ellipsis where it was cut.
pub fn shortened(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}

/// Writes a list as `a`, `a and b`, or `a, b and c`. A long list gives its first eight items and how many more there
/// are.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>, conjunction: &str) -> String {
    let items: Vec<T> = items.into_iter().collect();
    listed_of(&items, items.len(), conjunction)
}

/// Writes a list of `count` items as [`listed`] does, and reads only the first nine of them.
pub fn listed_of<T: Display>(items: impl IntoIterator<Item = T>, count: usize, conjunction: &str) -> String {
    const SHOWN: usize = 8;
    let mut text = String::new();
    for (index, item) in items.into_iter().enumerate().take(SHOWN + 1) {
        let _ = match index {
            0 => write!(text, "{item}"),
            _ if index + 1 == count => write!(text, " {conjunction} {item}"),
            SHOWN => write!(text, " {conjunction} {} more", count - SHOWN),
            _ => write!(text, ", {item}"),
        };
    }
    text
}

/// Writes a number with thousands separators, as in `172,800`.
pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// Writes a number with its noun, as in `1 node` or `1,200 nodes`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// Returns the candidate that was most likely meant by `typed`, if any is close.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = shortened(typed, 300).to_lowercase();
    let allowed = (typed.len() / 3).clamp(1, 4);
    let near = candidates.into_iter().filter(|candidate| candidate.len().abs_diff(typed.len()) <= allowed);
    let scored = near.map(|candidate| {
        let lower = candidate.to_lowercase();
        // In machine names such as c6i, `i` is easily misread as `l` or `1`.
        let lookalike = lower.replace(['l', '1'], "i") == typed.replace(['l', '1'], "i");
        let prefix = lower.bytes().zip(typed.bytes()).take_while(|(a, b)| a == b).count();
        ((strsim::osa_distance(&typed, &lower), !lookalike, std::cmp::Reverse(prefix)), candidate)
    });
    scored.filter(|((distance, ..), _)| *distance <= allowed).min_by_key(|(rank, _)| *rank).map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(printable("a\n\u{1b}[2J\u{202e}é"), "a\\n\\u{1b}[2J\\u{202e}é");
    }

    #[test]
    fn long_lists_are_cut() {
        assert_eq!(listed(1..=3, "or"), "1, 2 or 3");
        assert_eq!(listed(1..=9, "and"), "1, 2, 3, 4, 5, 6, 7, 8 and 9");
        assert_eq!(listed(1..=20, "and"), "1, 2, 3, 4, 5, 6, 7, 8 and 12 more");
    }

    #[test]
    fn counts_have_their_plural_and_separators() {
        assert_eq!([0, 1, 1200].map(|number| counted(number, "node")), ["0 nodes", "1 node", "1,200 nodes"]);
    }

    #[test]
    fn the_likeliest_slip_is_suggested() {
        assert_eq!(closest("c6l", ["c5", "c6a", "c6i"]), Some("c6i"));
        assert_eq!(closest("reserch", ["prod", "research"]), Some("research"));
        assert_eq!(closest("gpu", ["cpu-pool", "spot"]), None);
    }
}
