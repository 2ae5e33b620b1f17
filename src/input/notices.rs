//! What the user should be told beside a result. The caller prints it.

/// One line for the user.
#[derive(Debug, PartialEq)]
pub enum Notice {
    Note(String),
    Warning(String),
    Error(String),
}

/// Notices in the order that they arose. Functions add to a list that the caller owns, so that a failure loses none.
#[derive(Debug, Default)]
pub struct Notices(pub Vec<Notice>);

impl Notices {
    pub fn note(&mut self, text: impl ToString) {
        self.0.push(Notice::Note(text.to_string()));
    }

    pub fn warning(&mut self, text: impl ToString) {
        self.0.push(Notice::Warning(text.to_string()));
    }

    pub fn error(&mut self, text: impl ToString) {
        self.0.push(Notice::Error(text.to_string()));
    }
}
