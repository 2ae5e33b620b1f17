//! Pods and nodes from CSV, as people type it and as spreadsheets save it.

use std::collections::HashSet;

use anyhow::{Context, anyhow, bail};

use super::demand::{Demand, amounts};
use crate::cli::output::say;
use crate::k8s::Quantity;
use crate::manifest::Source;
use crate::plan::packing::{MIB, NodeResource, NodeType, ResourceVector};
use crate::text::{listed, shortened};

/// A spreadsheet may have a title above its header.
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

pub struct Csv<'a> {
    source: &'a Source,
    delimiter: u8,
    header: Vec<String>,
    header_record: usize,
}

struct Row<'a> {
    sheet: &'a Csv<'a>,
    cells: csv::StringRecord,
}

fn records(source: &Source, delimiter: u8) -> impl Iterator<Item = csv::StringRecord> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    // Text that is in memory and may be ragged leaves the reader nothing to fail on.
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
    /// None if no early row has the headings that both kinds of sheet share.
    pub fn find(source: &'a Source) -> Option<Self> {
        b",;\t|".iter().find_map(|&delimiter| {
            records(source, delimiter).take(HEADER_WITHIN).enumerate().find_map(|(header_record, cells)| {
                let header: Vec<String> = cells.iter().map(column_name).collect();
                let complete = ["name", "cpu", "memory"].iter().all(|needed| header.iter().any(|name| name == needed));
                complete.then_some(Self { source, delimiter, header, header_record })
            })
        })
    }

    pub fn missing_header(source: &Source, columns: &str) -> anyhow::Error {
        anyhow!("{}: no header row names the columns; start the file with `{columns}`", source.name())
    }

    pub fn pods(&self) -> anyhow::Result<Vec<Demand>> {
        if self.has("price") && !self.has("replicas") {
            bail!("{}: this has prices, so it lists nodes and not pods; give it to --nodes", self.source.name());
        }
        self.read(&["replicas", "cpu_limit", "memory_limit"], |row| {
            let count = if self.has("replicas") { row.whole("replicas")? } else { 1 };
            let limit = |column| if row.cell(column).is_empty() { Ok(Quantity::ZERO) } else { row.quantity(column) };
            let limit = amounts(limit("cpu_limit")?, limit("memory_limit")?, 0, 0);
            let name = row.filled("name")?.to_owned();
            Ok(Demand { long_name: name.clone(), name, request: row.amounts(1)?, limit, count, ..Demand::default() })
        })
    }

    pub fn nodes(&self) -> anyhow::Result<Vec<NodeType>> {
        if !self.has("price") {
            bail!("{}: there is no `price` column; add each node's dollars an hour", self.source.name());
        }
        let mut names = HashSet::new();
        self.read(&["price"], |row| {
            let name = row.filled("name")?.to_owned();
            if !names.insert(name.clone()) {
                bail!("the node `{}` is listed twice", shortened(&name, 60));
            }
            let price = row.number("price")?.trim_matches('$').parse().ok().filter(|price| (1e-6..1e9).contains(price));
            let price = price.with_context(|| row.fault("price", "is not a number of dollars above zero"))?;
            Ok(NodeType { name, room: row.amounts(ResourceVector::NO_POD_LIMIT)?, price })
        })
    }

    fn has(&self, column: &str) -> bool {
        self.header.iter().any(|name| name == column)
    }

    fn read<T>(&self, own: &[&str], mut each: impl FnMut(&Row) -> anyhow::Result<T>) -> anyhow::Result<Vec<T>> {
        let file = self.source.name();
        let is_used = |name: &&String| ["name", "cpu", "memory", "gpu"].iter().chain(own).any(|used| used == name);
        let mut seen = HashSet::new();
        if let Some(twice) = self.header.iter().filter(is_used).find(|name| !seen.insert(*name)) {
            bail!("{file}: two columns stand for `{twice}`; remove or rename one");
        }
        let unused: Vec<_> = self.header.iter().filter(|name| !name.is_empty() && !is_used(name)).collect();
        if !unused.is_empty() {
            say("note", format_args!("{file}: these columns are not used: {}", listed(unused, "and")));
        }

        let rows = records(self.source, self.delimiter).skip(self.header_record + 1).filter(|cells| {
            let repeats_header = cells.iter().map(column_name).eq(self.header.iter().cloned());
            let is_comment = cells.as_slice().starts_with('#');
            if is_comment && cells.iter().skip(1).any(|cell| cell.parse::<Quantity>().is_ok()) {
                let first = shortened(cells.get(0).unwrap_or_default(), 60);
                say("note", format_args!("{file}: the row `{first}` is left out, as `#` starts a comment"));
            }
            !(cells.iter().all(str::is_empty) || is_comment || repeats_header)
        });
        let read = rows.map(|cells| {
            // The reader's position is where the last row ended, which may be before some blank lines.
            let from = cells.position().map_or(0, |position| position.byte() as usize);
            let start = self.source.text().bytes().skip(from).take_while(|byte| b"\r\n".contains(byte)).count() + from;
            let outcome = match cells.iter().skip(self.header.len()).all(str::is_empty) {
                true => each(&Row { sheet: self, cells }),
                false => Err(anyhow!("this row has more cells than the header; write decimals with a point")),
            };
            outcome.with_context(|| format!("{file}:{}", self.source.line_number(start)))
        });
        read.collect()
    }
}

impl Row<'_> {
    fn cell(&self, column: &str) -> &str {
        let index = self.sheet.header.iter().position(|name| name == column);
        index.and_then(|index| self.cells.get(index)).unwrap_or_default().trim_matches('"')
    }

    fn filled(&self, column: &str) -> anyhow::Result<&str> {
        Some(self.cell(column)).filter(|cell| !cell.is_empty()).with_context(|| format!("`{column}` is empty"))
    }

    fn fault(&self, column: &str, problem: &str) -> String {
        format!("{column} `{}` {problem}", shortened(self.cell(column), 40))
    }

    /// The cell without spaces, and with a point for a decimal comma.
    fn number(&self, column: &str) -> anyhow::Result<String> {
        let text: String = self.filled(column)?.split_whitespace().collect();
        let marks: Vec<char> = text.chars().filter(|mark| matches!(mark, ',' | '.')).collect();
        let thousands = |rest: &str| rest.bytes().take_while(u8::is_ascii_digit).count() == 3;
        // Where both marks are used, as in 1,212.5 and 1.212,5, the last is the decimal one.
        if let [grouping, .., decimal] = marks[..]
            && grouping != decimal
        {
            if !text.split(grouping).skip(1).all(thousands) {
                bail!(self.fault(column, "is not a number"));
            }
            return Ok(text.replace(grouping, "").replace(decimal, "."));
        }
        // Nobody means thousandths of a millicore or of a mebibyte.
        if let Some((before, after)) = text.split_once([',', '.'])
            && thousands(after)
            && !before.starts_with('0')
            && matches!(after.get(3..), Some("m" | "Mi" | "M" | "Ki" | "k"))
        {
            bail!(self.fault(column, &format!("looks like {before}{after}; write it with no thousands separator")));
        }
        let Some((before, after)) = text.rsplit_once(',') else { return Ok(text) };
        let could_group = thousands(after) && !before.trim_start_matches('$').starts_with('0');
        // Semicolons separate cells exactly where the comma is the decimal mark.
        if could_group && self.sheet.delimiter != b';' {
            bail!(
                self.fault(
                    column,
                    &format!("could be {before}{after} or {before}.{after}; write it without the comma")
                )
            );
        }
        Ok(format!("{before}.{after}"))
    }

    fn quantity(&self, column: &str) -> anyhow::Result<Quantity> {
        let quantity: Quantity = self.number(column)?.parse().with_context(|| column.to_owned())?;
        if quantity < Quantity::ZERO {
            bail!(self.fault(column, "is below zero"));
        } else if column.starts_with("memory") && (1..MIB as i64).contains(&quantity.units()) {
            bail!(self.fault(column, "is under a mebibyte; give its unit, as in 512Mi or 16Gi"));
        } else if column.starts_with("cpu") && quantity.has_binary_suffix() && quantity.is_positive() {
            bail!(self.fault(column, "has a unit of memory; write CPUs as 2 or 500m"));
        }
        Ok(quantity)
    }

    /// A count. `1,592` can only have a thousands separator, while `2.000` could mean two things.
    fn whole(&self, column: &str) -> anyhow::Result<u64> {
        let text: String = self.filled(column)?.split_whitespace().collect();
        let mark = if self.sheet.delimiter == b';' { '.' } else { ',' };
        let grouped = text.contains(mark) && text.split(mark).skip(1).all(|group| group.len() == 3);
        if grouped && mark == '.' && text.ends_with(".000") {
            bail!(self.fault(column, "could have decimals or a thousands separator; write it without the point"));
        }
        let number = if grouped { text.replace(mark, "") } else { text.replace(',', ".") };
        let count = number.parse::<f64>().ok().filter(|count| count.fract() == 0.0 && *count >= 0.0);
        Ok(count.with_context(|| self.fault(column, "is not a whole number"))? as u64)
    }

    fn amounts(&self, pods: u64) -> anyhow::Result<ResourceVector> {
        let gpus = if self.cell("gpu").is_empty() { 0 } else { self.whole("gpu")? };
        let amounts = amounts(self.quantity("cpu")?, self.quantity("memory")?, gpus, pods);
        if amounts[NodeResource::Cpu].max(amounts[NodeResource::Memory]).max(gpus) >= 1 << 60 {
            bail!("this row is larger than any machine");
        }
        Ok(amounts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pods(text: &str) -> Result<Vec<(String, ResourceVector, u64)>, String> {
        let source = Source::decode("pods.csv".to_owned(), text.as_bytes()).unwrap();
        let pods = Csv::find(&source).ok_or("no header")?.pods().map_err(|error| format!("{error:#}"))?;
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
