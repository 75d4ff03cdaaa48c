//! What a run folder and a report cost, and how quickly a loaded policy acts.

use anyhow::Result;

use super::ours::Ours;
use super::samples::Samples;
use super::table::{Table, figure, spread, verdict};

pub fn measure(ours: &Ours, rounds: usize) -> Result<Table> {
    let [mut share, mut seconds, mut size, mut action] = [(); 4].map(|()| Samples::default());
    for round in 1..=rounds {
        eprintln!("storage: round {round}");
        share.add(ours.in_folder("folder")?.number("percent")?);
        let report = ours.in_folder("report")?;
        seconds.add(report.number("seconds")?);
        size.add(report.number("mb")?);
        action.add(ours.in_folder("acting")?.number("ours_us")?);
    }
    let mut table = Table::new("Run folders, reports and acting", &["What", "Measured", "Under", "Result"]);
    for (what, samples, limit) in [
        ("Logs, checkpoints and report, % of a ten-second run", &share, Some(5.0)),
        ("Report of 100 runs of 10,000 iterations, s", &seconds, Some(2.0)),
        ("The same, MB", &size, Some(5.0)),
        ("One action of a loaded 64×64 policy, µs", &action, None),
    ] {
        let met = samples.median().zip(limit).map(|(median, limit)| median < limit);
        table.row([what.to_owned(), spread(samples), figure(limit), verdict(met)]);
    }
    Ok(table)
}
