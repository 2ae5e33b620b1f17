//! Text that reads as it is on a terminal, and that a Markdown page shows without acting on it.

use crate::text::printable;

/// `text` as a code span, in which nothing is a link, a mention or markup.
pub fn code(text: &str) -> String {
    format!("`{}`", printable(text).replace('`', "'"))
}

/// A sentence that may quote users' text. Each word that Markdown or a forge could act on becomes a code span.
pub fn prose(text: &str) -> String {
    let text = printable(text);
    let words = words(&text).into_iter().map(|word| {
        let start = word.len() - word.trim_start_matches('(').len();
        let end = word.trim_end_matches(['.', ',', ':', ';', ')', '?']).len().max(start);
        let core = &word[start..end];
        match core.trim_matches('`') {
            _ if is_inert(core) => word.to_owned(),
            "" => code(word),
            bare => format!("{}{}{}", &word[..start], code(bare), &word[end..]),
        }
    });
    Vec::from_iter(words).join(" ")
}

/// Splits `text` at its spaces, other than those between backticks, as in a quoted command.
fn words(text: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let is_break = |c: char| {
        is_quoted ^= c == '`';
        c == ' ' && !is_quoted
    };
    text.split(is_break).collect()
}

fn is_inert(word: &str) -> bool {
    // An underscore within a word, as in Dads_v5, starts no emphasis.
    let has_only_plain_characters = word.chars().all(|c| c.is_alphanumeric() || "-.,'%/=+_".contains(c));
    has_only_plain_characters
        && word.split(|c: char| !c.is_alphanumeric() && c != '_').all(|part| part == part.trim_matches('_'))
        && !word.to_ascii_lowercase().contains("www.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_messages_are_left_as_they_are() {
        for text in
            ["flavor `m5` is below c6i (set by Namespace a): it scores 72.2, under 85%", "use Dads_v5 or `a b`."]
        {
            assert_eq!(prose(text), text);
        }
    }

    #[test]
    fn nothing_in_a_users_text_is_acted_on() {
        let cases = [
            ("ask @admins, see #1", "ask `@admins`, see `#1`"),
            ("[here](http://a.example) www.a.example", "`[here](http://a.example`) `www.a.example`"),
            ("<img src=x> **a** _b_", "`<img` `src=x>` `**a**` `_b_`"),
            ("`a`<b> ```` \\` @a", "`a'<b>` `''''` `\\' @a`"),
            ("one\n# two", "`one\\n#` two"),
        ];
        for (text, expected) in cases {
            assert_eq!(prose(text), expected);
        }
    }
}
