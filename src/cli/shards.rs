//! Joining the rows of one table from jobs that each have a shard of its scans.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::{Result, Shard, read_json, write_json};

type Rows = Vec<Vec<String>>;

#[derive(Serialize, Deserialize)]
struct Part {
    /// Changes with the scans, the model and the options, so that the part of another job is never joined.
    job: String,
    rows: Rows,
}

/// Keeps a shard's rows beside `table`. Gives all rows in their order, once every shard's are there.
pub fn joined(table: &Path, shard: Shard, job: String, rows: Rows) -> Result<Option<Rows>> {
    if shard == Shard::WHOLE {
        return Ok(Some(rows));
    }
    let place = |number: usize| {
        PathBuf::from(format!("{}.shards", table.display())).join(format!("{number}-of-{}.json", shard.count))
    };
    write_json(&place(shard.number), &Part { job: job.clone(), rows })?;
    let mut parts = Vec::new();
    for number in 1..=shard.count {
        let Some(part) = read_json::<Part>(&place(number), 1)?.filter(|part| part.job == job) else { return Ok(None) };
        parts.push(part.rows.into_iter());
    }
    Ok(Some((0..).map_while(|row: usize| parts[row % shard.count].next()).collect()))
}
