//! The rule that turns what a migration's conditions say about one match into a verdict.

use semver::Version;

use crate::base::{Constraint, LOCK_FILE, distinct};
use crate::model::Verdict;

/// What one condition says about a match.
#[derive(Clone)]
pub enum Answer {
    /// The condition holds, and this is its `because`.
    Yes(String),
    No,
    /// The evidence cannot tell, for this reason.
    Unknown(String),
}

/// The answers of the conditions that can dismiss a match, or prove it.
#[derive(Default)]
pub struct Grounds<'a> {
    pub rule_outs: Vec<Answer>,
    pub proofs: Vec<Answer>,
    pub provider: &'a str,
    /// The provider versions that have the fault, if the migration names any.
    pub affected: Option<&'a Constraint>,
    pub version: Option<&'a Version>,
}

/// Everything that [`judge`] goes by.
#[derive(Default)]
pub struct Facts<'a> {
    pub grounds: Grounds<'a>,
    /// The `suspect` blocks, each with its `only_when_named`.
    pub doubts: Vec<(Answer, bool)>,
    pub holds: Vec<Answer>,
    /// Why it is not known whether the match itself holds.
    pub unknown_match: Option<String>,
    /// The `suspect` blocks that a proof by real plans would answer.
    pub unproven: Vec<Answer>,
    /// Why the new value is not known.
    pub unknown_value: Option<String>,
    /// Why the patch must not be made.
    pub obstacle: Option<String>,
}

/// The verdict on a match. Matches with equal judgements make one finding, and the surest come first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Why the patch is held back.
    pub held: Option<String>,
    pub because: String,
    pub only_when_named: bool,
    pub lacks_only_proof: bool,
}

pub fn reasons<'a>(answers: impl IntoIterator<Item = &'a Answer>) -> impl Iterator<Item = String> {
    answers
        .into_iter()
        .filter_map(|answer| if let Answer::Yes(reason) = answer { Some(reason.clone()) } else { None })
}

fn unknowns<'a>(answers: impl IntoIterator<Item = &'a Answer>) -> impl Iterator<Item = String> {
    answers
        .into_iter()
        .filter_map(|answer| if let Answer::Unknown(why) = answer { Some(why.clone()) } else { None })
}

impl Grounds<'_> {
    /// Why the match is no fault, if it is none.
    pub fn ruled_out(&self) -> Option<String> {
        let outside = self.affected.zip(self.version).filter(|(affected, version)| !affected.allows(version));
        let by_version =
            outside.map(|(affected, version)| format!("{} {version} is outside {affected}", self.provider));
        reasons(&self.rule_outs).next().or(by_version)
    }

    /// What proves the fault, or what is missing for that.
    fn proof(&self) -> Result<String, String> {
        let provider = self.provider;
        match (reasons(&self.proofs).next(), self.affected, self.version) {
            (Some(proof), ..) => Ok(proof),
            (None, None, _) => Ok("the state itself shows the fault".into()),
            (None, Some(_), Some(version)) => Ok(format!("{provider} {version} has this fault")),
            (None, Some(_), None) => Err(format!(
                "the provider version is unknown; give `--provider-version {provider}=VERSION`, or keep \
                 {LOCK_FILE} beside the state"
            )),
        }
    }
}

/// Judges a match that is not [`Grounds::ruled_out`]. Any doubt, and anything unknown, makes it only suspected.
pub fn judge(facts: &Facts) -> Judgement {
    let (proof, suspicions) = (facts.grounds.proof(), || facts.doubts.iter().map(|(answer, _)| answer));
    let doubts = reasons(suspicions())
        .chain(unknowns(&facts.grounds.rule_outs))
        .chain(proof.clone().err())
        .chain(unknowns(suspicions()))
        .chain(facts.unknown_match.clone())
        .chain(facts.unknown_value.clone());
    let mut doubts = distinct(doubts);
    let unproven = distinct(reasons(&facts.unproven).chain(unknowns(&facts.unproven)));
    let lacks_only_proof = doubts.is_empty() && !unproven.is_empty();
    doubts.extend(unproven);
    let (verdict, because) = match proof {
        Ok(proof) if doubts.is_empty() => (Verdict::Confirmed, proof),
        _ => (Verdict::Suspected, doubts.join(". Also, ")),
    };
    let mut holds = reasons(&facts.holds)
        .chain(facts.obstacle.clone())
        .chain(facts.unknown_value.clone())
        .chain(unknowns(&facts.holds));
    let only_when_named = facts.doubts.iter().any(|(answer, flag)| *flag && !matches!(answer, Answer::No));
    Judgement { verdict, held: holds.next(), because, only_when_named, lacks_only_proof }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads facts such as `suspect=yes`. Each reason is the word of its fact.
    fn outcome(words: &str) -> String {
        let (affected, versions) =
            (Constraint::parse("< 2").unwrap(), [1, 2].map(|major| Version::new(major, 0, 0)));
        let mut facts =
            Facts { grounds: Grounds { provider: "p", ..Grounds::default() }, ..Facts::default() };
        for (name, value) in words.split_whitespace().filter_map(|word| word.split_once('=')) {
            let answer = match value {
                "yes" => Answer::Yes(name.into()),
                "no" => Answer::No,
                _ => Answer::Unknown(format!("{name}?")),
            };
            match name {
                "rule_out" => facts.grounds.rule_outs.push(answer),
                "confirm" => facts.grounds.proofs.push(answer),
                "suspect" | "named" => facts.doubts.push((answer, name == "named")),
                "unproven" => facts.unproven.push(answer),
                "hold" => facts.holds.push(answer),
                "match" => facts.unknown_match = Some("match?".into()),
                "value" => facts.unknown_value = Some("value?".into()),
                "obstacle" => facts.obstacle = Some(name.into()),
                _ => {
                    (facts.grounds.affected, facts.grounds.version) =
                        (Some(&affected), value.parse().ok().map(|major: usize| &versions[major - 1]))
                }
            }
        }
        let Judgement { verdict, held, because, only_when_named, lacks_only_proof } = judge(&facts);
        let marks = held.map(|held| format!(", held by {held}")).unwrap_or_default()
            + if only_when_named { ", if named" } else { "" }
            + if lacks_only_proof { ", until proven" } else { "" };
        let judged = format!("{}: {}{marks}", verdict.name(), because.split(';').next().unwrap());
        facts.grounds.ruled_out().map_or(judged, |because| format!("ruled out: {because}"))
    }

    #[test]
    fn each_fact_has_its_effect_on_the_verdict() {
        for (facts, expected) in [
            ("", "confirmed: the state itself shows the fault"),
            (
                "rule_out=no suspect=no named=no hold=no confirm=?",
                "confirmed: the state itself shows the fault",
            ),
            ("version=1", "confirmed: p 1.0.0 has this fault"),
            ("version=2 confirm=yes", "ruled out: p 2.0.0 is outside < 2"),
            ("version=2 rule_out=yes", "ruled out: rule_out"),
            ("version=?", "suspected: the provider version is unknown"),
            ("version=? confirm=?", "suspected: the provider version is unknown"),
            ("version=? confirm=yes", "confirmed: confirm"),
            ("confirm=yes rule_out=?", "suspected: rule_out?"),
            ("confirm=yes suspect=yes", "suspected: suspect"),
            (
                "match=? suspect=? rule_out=? suspect=yes suspect=?",
                "suspected: suspect. Also, rule_out?. Also, suspect?. Also, match?",
            ),
            ("confirm=yes unproven=yes", "suspected: unproven, until proven"),
            ("unproven=yes suspect=yes", "suspected: suspect. Also, unproven"),
            ("unproven=no", "confirmed: the state itself shows the fault"),
            ("named=yes", "suspected: named, if named"),
            ("named=?", "suspected: named?, if named"),
            ("named=no suspect=yes", "suspected: suspect"),
            ("confirm=yes hold=?", "confirmed: confirm, held by hold?"),
            ("confirm=yes hold=? obstacle=yes", "confirmed: confirm, held by obstacle"),
            ("confirm=yes obstacle=yes hold=yes", "confirmed: confirm, held by hold"),
            ("confirm=yes value=?", "suspected: value?, held by value?"),
        ] {
            assert_eq!(outcome(facts), expected, "{facts}");
        }
    }
}
