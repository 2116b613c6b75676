//! Finds what makes a comparison unfair.

use std::collections::BTreeSet;

use super::runs::Run;

pub fn find(sides: &[Vec<Run>; 2]) -> Vec<String> {
    let all = || sides.iter().flatten();
    let mut warnings = Vec::new();
    let mut paths = Vec::from(["version", "io", "cores"].map(str::to_owned));
    for group in ["host", "options"] {
        if all().any(|run| !run.field(group).is_object()) {
            warnings.push(format!("a report does not record its {group}"));
            continue;
        }
        let keys = all().filter_map(|run| run.field(group).as_object()).flat_map(|map| map.keys());
        paths.extend(BTreeSet::from_iter(keys).into_iter().map(|key| format!("{group}.{key}")));
    }
    for path in paths {
        let [before, after] = sides.each_ref().map(|runs| {
            Vec::from_iter(BTreeSet::from_iter(runs.iter().map(|run| run.field(&path).to_string())))
        });
        if before != after || before.len() > 1 {
            let [before, after] = [before, after].map(|values| values.join(" and "));
            warnings
                .push(format!("{} differs: A has {before}, B has {after}", path.escape_debug()));
        }
    }
    for (name, runs) in ["A", "B"].into_iter().zip(sides) {
        if runs.iter().any(|run| run.field("generator.was_bottleneck") == true) {
            warnings.push(format!("the generator was the bottleneck in {name}"));
        }
        let has = |key| runs.iter().any(|run| run.field(key).as_u64() > Some(0));
        if has("errors") || has("violations") {
            warnings.push(format!("{name} has errors or violations"));
        }
        if runs.iter().any(|run| run.field("capacity.verdict") == "at_least") {
            warnings.push(format!("the capacity in {name} is only a lower bound"));
        }
        // A repeated report would pass for runs that agree.
        let dates = Vec::from_iter(runs.iter().filter_map(|run| run.field("date").as_str()));
        if BTreeSet::from_iter(&dates).len() < dates.len() {
            warnings.push(format!("{name} holds the same run more than once"));
        }
    }
    warnings
}
