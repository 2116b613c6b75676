//! Sets of CPUs, and their text form.

use std::collections::BTreeSet;
use std::{fmt, io};

use rustix::thread::{CpuSet, sched_getaffinity};

/// CPU numbers, written as the kernel writes them: `2,4-7`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuList(BTreeSet<usize>);

impl CpuList {
    /// The CPUs on which the calling thread may run.
    pub fn allowed() -> io::Result<Self> {
        let allowed = sched_getaffinity(None)?;
        Ok((0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> + Clone {
        self.0.iter().copied()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, cpu: usize) -> bool {
        self.0.contains(&cpu)
    }

    pub fn without(&self, others: &Self) -> Self {
        Self(&self.0 - &others.0)
    }

    pub(super) fn to_set(&self) -> CpuSet {
        let mut set = CpuSet::new();
        self.iter().for_each(|cpu| set.set(cpu));
        set
    }
}

impl FromIterator<usize> for CpuList {
    fn from_iter<I: IntoIterator<Item = usize>>(cpus: I) -> Self {
        Self(cpus.into_iter().collect())
    }
}

impl std::str::FromStr for CpuList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse().ok().filter(|&cpu| cpu < CpuSet::MAX_CPU);
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some(number(first)?..=number(last)?).filter(|range| !range.is_empty())
        };
        let ranges: Option<Vec<_>> = text.split(',').map(range).collect();
        ranges.map(|ranges| ranges.into_iter().flatten().collect()).ok_or_else(|| {
            format!("expected CPUs below {} and rising ranges, such as 2,4-7", CpuSet::MAX_CPU)
        })
    }
}

impl fmt::Display for CpuList {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let cpus = Vec::from_iter(self.iter());
        let runs = cpus.chunk_by(|cpu, next| cpu + 1 == *next).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        formatter.write_str(&Vec::from_iter(runs).join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_sorted_and_merged() {
        let list: CpuList = "7,2, 4-6,5\n".parse().unwrap();
        assert_eq!((list.to_string().as_str(), list.len()), ("2,4-7", 5));
    }

    #[test]
    fn a_malformed_list_is_refused() {
        for text in ["", "1,", "-1", "3-2", "1-2-3", "one", "0-99999999999"] {
            assert!(text.parse::<CpuList>().is_err(), "{text}");
        }
    }
}
