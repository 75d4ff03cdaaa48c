//! The report, through its public interface, on run folders that the tests write.

mod browser;
mod estimate;
mod files;
mod findings;
mod labels;
mod page;
mod plot;
mod scratch;
