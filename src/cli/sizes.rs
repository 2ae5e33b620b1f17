//! The flags that choose machine types by size.

use std::ops::RangeInclusive;

use crate::k8s::Quantity;
use crate::plan::SizeFilter;

#[derive(Debug, clap::Args)]
pub struct SizeArgs {
    /// Only types with this many vCPUs: 4, 1-4, 8- or -16
    #[arg(long, value_name = "RANGE", value_parser = vcpus, allow_hyphen_values = true)]
    vcpus: Option<RangeInclusive<i64>>,
    /// Only types with this much memory: 8Gi, 2Gi-8Gi, 64Gi- or -16Gi
    #[arg(long, value_name = "RANGE", value_parser = memory, allow_hyphen_values = true)]
    memory: Option<RangeInclusive<i64>>,
}

impl SizeArgs {
    pub fn filter(&self) -> SizeFilter {
        SizeFilter { vcpus: self.vcpus.clone(), memory: self.memory.clone() }
    }
}

fn vcpus(text: &str) -> Result<RangeInclusive<i64>, String> {
    range(text, |end| end.parse::<u32>().map(i64::from).map_err(|_| format!("`{end}` is not a whole number")))
}

fn memory(text: &str) -> Result<RangeInclusive<i64>, String> {
    range(text, |end| match end.parse::<Quantity>().map_err(|error| error.to_string())?.units() {
        1..1_000_000 => Err(format!("`{end}` is a number of bytes; give each end a unit, as in 2Gi-8Gi")),
        bytes => Ok(bytes),
    })
}

fn range(text: &str, amount: impl Fn(&str) -> Result<i64, String>) -> Result<RangeInclusive<i64>, String> {
    let (low, high) = text.split_once(['-', '–']).unwrap_or((text, text));
    let end = |end: &str, open| if end.trim().is_empty() { Ok(open) } else { amount(end.trim()) };
    let range = end(low, 0)?..=end(high, i64::MAX)?;
    if range.is_empty() { Err(format!("write the smaller end first, as in {high}-{low}")) } else { Ok(range) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_end_may_be_open_and_memory_needs_a_unit() {
        assert_eq!([vcpus("4"), vcpus("1 - 4"), vcpus("8-"), vcpus("-2")], [4..=4, 1..=4, 8..=i64::MAX, 0..=2].map(Ok));
        assert_eq!(memory("512Mi-1Gi"), Ok(1 << 29..=1 << 30));
        assert!(memory("2-8Gi").unwrap_err().contains("give each end a unit"));
        assert!(vcpus("4-1").unwrap_err().ends_with("1-4"));
    }
}
