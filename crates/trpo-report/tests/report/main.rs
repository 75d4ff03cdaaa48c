//! The report, through its public interface, on run folders that the tests write.

mod browser;
mod files;
mod findings;
mod page;
mod plot;
mod scratch;
