//! Pods and nodes from CSV, as people type it and as spreadsheets save it.

use std::collections::HashSet;

use super::demand::{Demand, amounts};
use crate::input::Notices;
use crate::k8s::Quantity;
use crate::manifest::Source;
use crate::plan::packing::{MIB, NodeResource, NodeType, ResourceVector};
use crate::text::{listed, shortened};

/// How many rows are searched for the header, since a spreadsheet may have a title above it.
const HEADER_WITHIN: usize = 20;
/// Each column, and the other headings that mean it.
const ALIASES: [(&str, &[&str]); 6] = [
    ("name", &["type", "pod", "node"]),
    ("cpu", &["cpus", "vcpu", "vcpus"]),
    ("memory", &["mem"]),
    ("gpu", &["gpus"]),
    ("replicas", &["count", "replica"]),
    ("price", &["usd_per_hour"]),
];

/// Why a CSV file could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{file}: no header row names the columns; start the file with `{columns}`")]
    NoHeader { file: String, columns: &'static str },
    #[error("{file}: this has prices, so it lists nodes and not pods; give it to --nodes")]
    NodesGivenAsPods { file: String },
    #[error("{file}: there is no `price` column; add each node's dollars an hour")]
    NoPriceColumn { file: String },
    #[error("{file}: two columns stand for `{column}`; remove or rename one")]
    RepeatedColumn { file: String, column: String },
    #[error("{file}:{line}: {error}")]
    Row { file: String, line: usize, error: RowError },
}

/// What is wrong with one row.
#[derive(Debug, thiserror::Error)]
pub enum RowError {
    #[error("this row has more cells than the header; write decimals with a point")]
    TooManyCells,
    #[error("this row is larger than any machine")]
    TooLarge,
    #[error("the node `{}` is listed twice", shortened(.0, 60))]
    RepeatedNode(String),
    #[error("`{0}` is empty")]
    EmptyCell(String),
    #[error("{column} `{}` {problem}", shortened(text, 40))]
    InvalidCell { column: String, text: String, problem: String },
    #[error("{column}: {problem}")]
    InvalidQuantity { column: String, problem: String },
}

/// A text whose delimiter and header row have been found.
pub struct Csv<'a> {
    source: &'a Source,
    delimiter: u8,
    header: Vec<String>,
    header_record: usize,
}

struct Row<'a> {
    csv: &'a Csv<'a>,
    cells: csv::StringRecord,
}

fn records(source: &Source, delimiter: u8) -> impl Iterator<Item = csv::StringRecord> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    // The reader cannot fail: the text is valid UTF-8 in memory, and rows may differ in length.
    builder.from_reader(source.text().as_bytes()).into_records().flatten()
}

fn column_name(heading: &str) -> String {
    let heading = heading.trim_matches('"').to_lowercase().replace([' ', '-'], "_");
    ALIASES
        .iter()
        .find(|(_, others)| others.contains(&heading.as_str()))
        .map_or(heading, |(name, _)| (*name).to_owned())
}

impl<'a> Csv<'a> {
    /// Returns None unless one of the first rows has the headings name, cpu and memory, which pods and nodes share.
    pub fn find(source: &'a Source) -> Option<Self> {
        b",;\t|".iter().find_map(|&delimiter| {
            records(source, delimiter).take(HEADER_WITHIN).enumerate().find_map(|(header_record, cells)| {
                let header: Vec<String> = cells.iter().map(column_name).collect();
                let complete = ["name", "cpu", "memory"].iter().all(|needed| header.iter().any(|name| name == needed));
                complete.then_some(Self { source, delimiter, header, header_record })
            })
        })
    }

    pub fn missing_header(source: &Source, columns: &'static str) -> Error {
        Error::NoHeader { file: source.name().to_owned(), columns }
    }

    pub fn pods(&self, notices: &mut Notices) -> Result<Vec<Demand>, Error> {
        if self.has("price") && !self.has("replicas") {
            return Err(Error::NodesGivenAsPods { file: self.source.name().to_owned() });
        }
        self.read(&["replicas", "cpu_limit", "memory_limit"], notices, |row| {
            let count = if self.has("replicas") { row.whole("replicas")? } else { 1 };
            let limit = |column| if row.cell(column).is_empty() { Ok(Quantity::ZERO) } else { row.quantity(column) };
            let limit = amounts(limit("cpu_limit")?, limit("memory_limit")?, 0, 0);
            let name = row.filled("name")?.to_owned();
            Ok(Demand { long_name: name.clone(), name, request: row.amounts(1)?, limit, count, ..Demand::default() })
        })
    }

    pub fn nodes(&self, notices: &mut Notices) -> Result<Vec<NodeType>, Error> {
        if !self.has("price") {
            return Err(Error::NoPriceColumn { file: self.source.name().to_owned() });
        }
        let mut names = HashSet::new();
        self.read(&["price"], notices, |row| {
            let name = row.filled("name")?.to_owned();
            if !names.insert(name.clone()) {
                return Err(RowError::RepeatedNode(name));
            }
            let price = row.number("price")?.trim_matches('$').parse().ok().filter(|price| (1e-6..1e9).contains(price));
            let price = price.ok_or_else(|| row.fault("price", "is not a number of dollars above zero"))?;
            Ok(NodeType { name, room: row.amounts(ResourceVector::NO_POD_LIMIT)?, price })
        })
    }

    fn has(&self, column: &str) -> bool {
        self.header.iter().any(|name| name == column)
    }

    /// Passes each row of data to `each`. `own_columns` are those that it reads beside name, cpu, memory and gpu.
    fn read<T>(
        &self,
        own_columns: &[&str],
        notices: &mut Notices,
        mut each: impl FnMut(&Row) -> Result<T, RowError>,
    ) -> Result<Vec<T>, Error> {
        let file = self.source.name();
        let is_used =
            |name: &&String| ["name", "cpu", "memory", "gpu"].iter().chain(own_columns).any(|used| used == name);
        let mut seen = HashSet::new();
        for column in self.header.iter().filter(is_used) {
            if !seen.insert(column) {
                return Err(Error::RepeatedColumn { file: file.to_owned(), column: column.clone() });
            }
        }
        let unused: Vec<_> = self.header.iter().filter(|name| !name.is_empty() && !is_used(name)).collect();
        if !unused.is_empty() {
            notices.note(format_args!("{file}: these columns are not used: {}", listed(unused, "and")));
        }

        let mut rows = Vec::new();
        for cells in records(self.source, self.delimiter).skip(self.header_record + 1) {
            let repeats_header = cells.iter().map(column_name).eq(self.header.iter().cloned());
            let is_comment = cells.as_slice().starts_with('#');
            if is_comment && cells.iter().skip(1).any(|cell| cell.parse::<Quantity>().is_ok()) {
                let first = shortened(cells.get(0).unwrap_or_default(), 60);
                notices.note(format_args!("{file}: the row `{first}` is left out, as `#` starts a comment"));
            }
            if cells.iter().all(str::is_empty) || is_comment || repeats_header {
                continue;
            }
            let row = Row { csv: self, cells };
            let fits_header = row.cells.iter().skip(self.header.len()).all(str::is_empty);
            let read = if fits_header { each(&row) } else { Err(RowError::TooManyCells) };
            rows.push(read.map_err(|error| Error::Row { file: file.to_owned(), line: row.line(), error })?);
        }
        Ok(rows)
    }
}

impl Row<'_> {
    fn line(&self) -> usize {
        // The reader's position is where the previous row ended, which may be before some blank lines.
        let from = self.cells.position().map_or(0, |position| position.byte() as usize);
        let blank = self.csv.source.text().bytes().skip(from).take_while(|byte| b"\r\n".contains(byte)).count();
        self.csv.source.line_number(from + blank)
    }

    fn cell(&self, column: &str) -> &str {
        let index = self.csv.header.iter().position(|name| name == column);
        index.and_then(|index| self.cells.get(index)).unwrap_or_default().trim_matches('"')
    }

    fn filled(&self, column: &str) -> Result<&str, RowError> {
        match self.cell(column) {
            "" => Err(RowError::EmptyCell(column.to_owned())),
            cell => Ok(cell),
        }
    }

    fn fault(&self, column: &str, problem: &str) -> RowError {
        RowError::InvalidCell {
            column: column.to_owned(),
            text: self.cell(column).to_owned(),
            problem: problem.to_owned(),
        }
    }

    /// Returns the cell without spaces, and with a point in place of a decimal comma.
    fn number(&self, column: &str) -> Result<String, RowError> {
        let text: String = self.filled(column)?.split_whitespace().collect();
        let marks: Vec<char> = text.chars().filter(|mark| matches!(mark, ',' | '.')).collect();
        let thousands = |rest: &str| rest.bytes().take_while(u8::is_ascii_digit).count() == 3;
        // Where both marks are used, as in 1,212.5 and 1.212,5, the last is the decimal one.
        if let [grouping, .., decimal] = marks[..]
            && grouping != decimal
        {
            if !text.split(grouping).skip(1).all(thousands) {
                return Err(self.fault(column, "is not a number"));
            }
            return Ok(text.replace(grouping, "").replace(decimal, "."));
        }
        // Nobody means thousandths of a millicore or of a mebibyte, so the mark in `1.500m` must be a separator.
        if let Some((before, after)) = text.split_once([',', '.'])
            && thousands(after)
            && !before.starts_with('0')
            && matches!(after.get(3..), Some("m" | "Mi" | "M" | "Ki" | "k"))
        {
            return Err(
                self.fault(column, &format!("looks like {before}{after}; write it with no thousands separator"))
            );
        }
        let Some((before, after)) = text.rsplit_once(',') else { return Ok(text) };
        let could_group = thousands(after) && !before.trim_start_matches('$').starts_with('0');
        // Spreadsheets separate cells with semicolons in the locales whose decimal mark is the comma.
        if could_group && self.csv.delimiter != b';' {
            return Err(self
                .fault(column, &format!("could be {before}{after} or {before}.{after}; write it without the comma")));
        }
        Ok(format!("{before}.{after}"))
    }

    fn quantity(&self, column: &str) -> Result<Quantity, RowError> {
        let parsed = self.number(column)?.parse::<Quantity>();
        let quantity = parsed
            .map_err(|error| RowError::InvalidQuantity { column: column.to_owned(), problem: error.to_string() })?;
        if quantity < Quantity::ZERO {
            return Err(self.fault(column, "is below zero"));
        } else if column.starts_with("memory") && (1..MIB as i64).contains(&quantity.units()) {
            return Err(self.fault(column, "is under a mebibyte; give its unit, as in 512Mi or 16Gi"));
        } else if column.starts_with("cpu") && quantity.has_binary_suffix() && quantity.is_positive() {
            return Err(self.fault(column, "has a unit of memory; write CPUs as 2 or 500m"));
        }
        Ok(quantity)
    }

    /// Reads a count. `1,592` can only have a thousands separator, while `2.000` could mean two things.
    fn whole(&self, column: &str) -> Result<u64, RowError> {
        let text: String = self.filled(column)?.split_whitespace().collect();
        let mark = if self.csv.delimiter == b';' { '.' } else { ',' };
        let grouped = text.contains(mark) && text.split(mark).skip(1).all(|group| group.len() == 3);
        if grouped && mark == '.' && text.ends_with(".000") {
            return Err(self.fault(column, "could have decimals or a thousands separator; write it without the point"));
        }
        let number = if grouped { text.replace(mark, "") } else { text.replace(',', ".") };
        let count = number.parse::<f64>().ok().filter(|count| count.fract() == 0.0 && *count >= 0.0);
        Ok(count.ok_or_else(|| self.fault(column, "is not a whole number"))? as u64)
    }

    fn amounts(&self, pods: u64) -> Result<ResourceVector, RowError> {
        let gpus = if self.cell("gpu").is_empty() { 0 } else { self.whole("gpu")? };
        let amounts = amounts(self.quantity("cpu")?, self.quantity("memory")?, gpus, pods);
        if amounts[NodeResource::Cpu].max(amounts[NodeResource::Memory]).max(gpus) >= 1 << 60 {
            return Err(RowError::TooLarge);
        }
        Ok(amounts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pods(text: &str) -> Result<Vec<(String, ResourceVector, u64)>, String> {
        let source = Source::decode("pods.csv".to_owned(), text.as_bytes()).unwrap();
        let pods =
            Csv::find(&source).ok_or("no header")?.pods(&mut Notices::default()).map_err(|error| error.to_string())?;
        Ok(pods.into_iter().map(|pod| (pod.name, pod.request, pod.count)).collect())
    }

    #[test]
    fn a_spreadsheets_file_reads_as_the_clean_one_does() {
        let forms = [
            "name,cpu,memory,gpu,replicas\nweb,500m,1536Mi,0,1200\n",
            "\u{feff}Name,CPU,Memory,GPUs,Replicas\r\n\"web\", 0.5 ,1.5 Gi,,\"1,200\"\r\n,,,,\r\n",
            "sep=;\nOur pods;;;\n\nreplicas;name;memory;cpu\n1.200;web;1,5Gi;0,500\n",
            "name\tcpu\tmemory\treplicas\t\n# the shop\nweb\t5E-01\t1.5Gi\t1200.0\t\n",
        ];
        for form in forms {
            assert_eq!(
                pods(form),
                Ok(vec![("web".to_owned(), ResourceVector::new(500, 1536 * MIB, 0, 1), 1200)]),
                "{form}"
            );
        }
    }

    #[test]
    fn a_doubtful_cell_is_refused_with_its_line() {
        let cases = [
            ("web,1,16,0,1", "memory `16` is under a mebibyte; give its unit, as in 512Mi or 16Gi"),
            ("web,\"1,500\",1Gi,0,1", "cpu `1,500` could be 1500 or 1.500; write it without the comma"),
            ("web,0,5,1Gi,0,1", "this row has more cells than the header; write decimals with a point"),
            ("web,1,1Gi,0.5,1", "gpu `0.5` is not a whole number"),
            ("web,-1,1Gi,0,1", "cpu `-1` is below zero"),
            ("Total,,,,12", "`cpu` is empty"),
        ];
        for (row, expected) in cases {
            let error = pods(&format!("name,cpu,memory,gpu,replicas\r\n\r\n{row}\r\n")).unwrap_err();
            assert_eq!(error, format!("pods.csv:3: {expected}"));
        }
    }
}
