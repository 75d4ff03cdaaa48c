//! Lays out the page. Every name and value passes through maud, which escapes it.

use maud::{DOCTYPE, Html, html};

use crate::band::Quartiles;
use crate::chart::COLOURS;
use crate::figures::{DIAGNOSTICS, Figure, RETURN};
use crate::group::{self, Group, INCIDENTAL};
use crate::progress::Progress;
use crate::run::{PHASES, Run, Status};
use crate::text::{count, number};
use crate::{findings, settings};

const ABSENT: &str = "–";

pub fn draw(groups: &[Group]) -> Html {
    let runs: Vec<&Run> = group::runs(groups).collect();
    let title = match runs.as_slice() {
        [only] => only.name.clone(),
        _ => format!("{} in {}", count(runs.len(), "run"), count(groups.len(), "group")),
    };
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · TRPO report" }
                style { (Html::from_already_escaped(include_str!("page.css").into())) }
            }
            body {
                header { p.note { "TRPO report" } h1 { (title) } }
                (what_looks_wrong(groups))
                @for groups in group::sections(groups) { (section(groups)) }
                @if groups.len() > 1 { (differences(groups)) }
                (shared_settings(&runs))
                (run_table(groups))
            }
        }
    }
}

fn what_looks_wrong(groups: &[Group]) -> Html {
    let findings = findings::of(groups);
    html! {
        @if findings.is_empty() { p.verdict { "None of the checks found anything wrong." } }
        @for finding in findings {
            p.verdict.finding {
                strong { (finding.title) } (finding.scope) ". "
                // The advice marks settings with backticks, for a terminal.
                @for (index, part) in finding.advice.split('`').enumerate() {
                    @if index % 2 == 1 { code { (part) } } @else { (part) }
                }
            }
        }
    }
}

fn section(groups: &[Group]) -> Html {
    let width = group::runs(groups).map(|run| run.history.width()).max().unwrap_or(1);
    html! {
        section {
            h2 { (groups[0].env()) }
            ul.legend {
                @for (group, colour) in groups.iter().zip(COLOURS) {
                    li { (swatch(colour)) (group.label) " " span.note { (outcome(&group.runs)) } }
                }
            }
            p.note {
                @if group::runs(groups).count() > groups.len() {
                    "Lines are medians over seeds, and bands hold the middle half. "
                }
                @if width > 1 { "A point averages up to " (width) " iterations." }
            }
            div.figures {
                div.wide { (figure(&RETURN, groups)) }
                @for diagnostic in &DIAGNOSTICS { (figure(diagnostic, groups)) }
                (time(groups))
            }
        }
    }
}

/// How a group's runs ended, with medians for their returns.
fn outcome(runs: &[Run]) -> Html {
    let median = |of: fn(&Run) -> Option<f64>| {
        Quartiles::of(runs.iter().filter_map(of).collect()).map(|all| number(all.median))
    };
    html! {
        "· " (count(runs.len(), "run"))
        @if let Some(end) = median(final_return) { " · final training return " (end) }
        @if let Some(score) = median(|run| Some(run.last_evaluation?.1)) { " · last evaluation " (score) }
        @for status in [Status::ReachedTarget, Status::Unfinished] {
            @let such = runs.iter().filter(|run| run.status() == status).count();
            @if such > 0 { " · " strong { @if runs.len() > 1 { (such) " " } (describe(status)) } }
        }
    }
}

fn describe(status: Status) -> Html {
    html! {
        @match status {
            Status::Finished => "finished",
            Status::ReachedTarget => { "stopped at " code { "eval.target_return" } }
            Status::Unfinished => "unfinished",
        }
    }
}

fn final_return(run: &Run) -> Option<f64> {
    Progress::of(run).map(|progress| progress.end)
}

fn swatch(colour: &str) -> Html {
    html! { i.swatch style={ "background:" (colour) } {} }
}

fn figure(figure: &Figure, groups: &[Group]) -> Html {
    html! {
        figure {
            h3 { (figure.title) }
            div.plot { svg.chart role="img" aria-label=(figure.title) { (figure.chart(groups).draw()) } }
            figcaption.note { (figure.caption) }
        }
    }
}

fn time(groups: &[Group]) -> Html {
    html! {
        figure {
            h3 { "Where the time went" }
            @for (group, colour) in groups.iter().zip(COLOURS) {
                @let seconds: [f64; 4] = std::array::from_fn(|phase| {
                    group.runs.iter().map(|run| run.time()[phase]).sum::<f64>() / group.runs.len() as f64
                });
                @let total: f64 = seconds.iter().sum();
                @let shares = PHASES.iter().zip(seconds).map(|(phase, part)| (phase, part / total * 100.0));
                @let shares: Vec<_> = shares.filter(|(_, share)| *share > 0.5).collect();
                div.time {
                    (swatch(colour)) (number(total)) " s"
                    div.bar {
                        @for (phase, share) in &shares {
                            i class=(phase) style=(format!("flex:{share:.2}")) {}
                        }
                    }
                    @for (phase, share) in &shares {
                        span.note { i class={ "key " (phase) } {} (format!("{phase} {share:.0}%")) } " "
                    }
                }
            }
            figcaption.note {
                "The mean for a run. Rollout is acting in the environments, update is the policy's step and \
                 any critic's fit, and other is the rest, such as writing files."
            }
        }
    }
}

fn differences(groups: &[Group]) -> Html {
    let keys = group::differing(groups);
    html! {
        h2 { "Settings that differ" }
        div.scroll tabindex="0" {
            table #differences {
                tr { th { "Runs" } @for key in &keys { th { code { (key) } } } }
                @for (group, colour) in coloured(groups) {
                    tr {
                        td {
                            (swatch(colour)) (group.runs[0].name)
                            @if group.runs.len() > 1 { " and " (group.runs.len() - 1) " more" }
                        }
                        @for key in &keys { td { (group.settings().get(key).unwrap_or("unset")) } }
                    }
                }
            }
        }
    }
}

fn shared_settings(runs: &[&Run]) -> Html {
    let all: Vec<_> = runs.iter().map(|run| &run.settings).collect();
    let differing = settings::differing(&all);
    let first = all.iter().take(1).flat_map(|settings| settings.iter());
    html! {
        h2 { @if runs.len() > 1 { "Shared settings" } @else { "Settings" } }
        dl {
            @for (key, value) in first.filter(|(key, _)| !differing.contains(key)) {
                div { dt { code { (key) } } dd { (value) } }
            }
        }
    }
}

fn run_table(groups: &[Group]) -> Html {
    let all: Vec<_> = group::runs(groups).map(|run| &run.settings).collect();
    let mut keys = settings::differing(&all);
    keys.retain(|key| INCIDENTAL.contains(key));
    let headings =
        ["Final training return", "Last evaluation", "Steps", "Status", "Iterations", "Rejected", "Seconds"];
    html! {
        h2 { "Runs" }
        div.scroll tabindex="0" {
            table #runs {
                tr {
                    th { "Run" }
                    @for key in &keys { th { code { (key) } } }
                    @for heading in headings { th { (heading) } }
                }
                @for (group, colour) in coloured(groups) {
                    @for run in &group.runs {
                        tr {
                            td { (swatch(colour)) (run.name) }
                            @for key in &keys { td { (run.settings.get(key).unwrap_or(ABSENT)) } }
                            td { (final_return(run).map_or(ABSENT.to_owned(), number)) }
                            td {
                                @if let Some((steps, score)) = run.last_evaluation {
                                    (number(score))
                                    @if steps < run.steps() { span.note { " at step " (steps) } }
                                } @else { (ABSENT) }
                            }
                            td {
                                (run.steps())
                                @if run.status() != Status::Finished {
                                    @if let Some(steps) = run.settings.get("steps") { " of " (steps) }
                                }
                            }
                            td { (describe(run.status())) }
                            td { (run.history.iterations) }
                            td { (run.rejected) }
                            td { (number(run.time().iter().sum())) }
                        }
                    }
                }
            }
        }
        p.note {
            "The final training return is the mean over the last tenth of a run. Training episodes sample \
             their actions and lag behind the policy, so an evaluation can score far higher."
        }
    }
}

/// Each group with the colour that it has in its section.
fn coloured(groups: &[Group]) -> impl Iterator<Item = (&Group, &'static str)> {
    group::sections(groups).flat_map(|section| section.iter().zip(COLOURS))
}
